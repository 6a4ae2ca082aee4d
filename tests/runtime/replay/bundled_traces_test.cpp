#include <array>
#include <cstddef>
#include <string>
#include <tuple>

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "tidemark/units.hpp"

#include "program.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

struct Bundled {
  const char* name;
  int allocations;
  int frees;
  std::size_t peak_live;
  double expandable_footprint;  ///< peak reserved ÷ peak live of PyTorch 2.11's expandable segments
};

constexpr std::array bundled{
    Bundled{"resnet50_train", 8165, 8162, 4'685'113'759, 1.009},
    Bundled{"gpt2_train_varlen", 34'671, 34'668, 13'018'732'920, 1.070},
    Bundled{"bert_checkpoint_train", 40'188, 40'184, 6'625'314'068, 1.172},
    Bundled{"llama_generate", 81'115, 81'114, 2'274'501'120, 1.009},
};

class BundledTrace : public testing::TestWithParam<std::tuple<Bundled, std::string>> {
 protected:
  void SetUp() override {
    if (device == "cuda") TIDEMARK_NEED_GPU();
  }

  const Bundled trace = std::get<0>(GetParam());
  const std::string device = std::get<1>(GetParam());
  const std::string path = prefix() / "share/tidemark/traces" / (trace.name + std::string{".csv.zst"});
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "16GiB"};
};

TEST_P(BundledTrace, WarmsUpToNoDriverCallsInASmallFootprint) {
  const nlohmann::json report = replay_json({path, "--device", device, "--passes", "3"});
  EXPECT_EQ(report.at("device"), device + ":0");
  EXPECT_EQ(report.at("events"), trace.allocations + trace.frees);
  EXPECT_EQ(report.at("peak_live_bytes"), trace.peak_live);
  EXPECT_EQ(report.at("driver_calls"), 0);

  const double footprint = report.at("peak_reserved_bytes").get<double>() / static_cast<double>(trace.peak_live);
  EXPECT_GE(footprint, 1);
  EXPECT_LE(footprint, trace.expandable_footprint + 0.01);

  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  EXPECT_LT(static_cast<std::size_t>(children.ru_maxrss) * 1_KiB, 1_GiB) << "the blocks' bytes were touched";
}

TEST_P(BundledTrace, CompletesUnderATightLimitAndCountsEveryCall) {
  const TemporaryFolder folder;
  const std::string metrics = folder.path() / "metrics.txt";
  const std::size_t limit = trace.peak_live + (trace.peak_live / 50) + 32_MiB;
  const nlohmann::json report =
      replay_json({path, "--device", device, "--limit", std::to_string(limit), "--metrics-file", metrics});
  EXPECT_LE(report.at("peak_reserved_bytes"), limit);
  EXPECT_EQ(total(read_file(metrics), "tidemark_allocations_total"), trace.allocations);
  EXPECT_EQ(total(read_file(metrics), "tidemark_frees_total"), trace.frees);
}

INSTANTIATE_TEST_SUITE_P(Replay, BundledTrace,
                         testing::Combine(testing::ValuesIn(bundled), testing::Values("host", "cuda")),
                         [](const auto& test) { return std::get<1>(test.param) + '_' + std::get<0>(test.param).name; });

}  // namespace
}  // namespace tidemark::test

#include <algorithm>
#include <iterator>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/device_labels.hpp"
#include "support/gpu.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;

class Demo : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") TIDEMARK_NEED_GPU();
  }

  static Outcome demo(std::vector<std::string> flags) {
    flags.insert(flags.begin(), {prefix() / "bin/tidemark", "demo", "--device", GetParam()});
    return run(flags);
  }

  static nlohmann::json demo_json(std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--steps", "40", "--json"});
    const Outcome outcome = demo(flags);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
};

INSTANTIATE_TEST_SUITE_P(, Demo, testing::Values("host", "cuda"), [](const auto& each) { return each.param; });

TEST_P(Demo, LearnsAndReachesTheSameLossInThreeFifthsOfTheMemory) {
  const nlohmann::json ample = demo_json({});
  const std::size_t peak = ample.at("peak_reserved_bytes");
  EXPECT_LT(ample.at("loss_last"), ample.at("loss_first").get<double>() / 2);
  EXPECT_LT(ample.at("fit_error"), 0.01);
  EXPECT_GT(ample.at("data_set_bytes"), peak / 2);
  EXPECT_EQ(ample.at("spilled_bytes"), 0);

  const nlohmann::json tight = demo_json({"--limit", std::to_string(peak * 3 / 5)});
  EXPECT_GT(tight.at("spilled_bytes"), 0);
  EXPECT_LE(tight.at("peak_reserved_bytes"), peak * 3 / 5);
  EXPECT_EQ(tight.at("loss_last"), ample.at("loss_last"));
}

TEST_P(Demo, ShowsProgressAndEndsWithTheTimings) {
  const TemporaryFolder folder;
  const Outcome outcome = demo({"--steps", "2", "--metrics-file", folder.path() / "metrics"});
  EXPECT_THAT(outcome.err, HasSubstr("step 2 of 2  loss "));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("Time on the host\ncall +count.*\nops.qr +1 "));
  const std::string metrics = read_file(folder.path() / "metrics");
  EXPECT_THAT(metrics,
              HasSubstr("tidemark_op_device_seconds_count{" + device_labels(GetParam() + ":0") + ",op=\"axpy\"} 20\n"));
  EXPECT_THAT(metrics, HasSubstr("cache=\"tad\""));
}

TEST_P(Demo, ItsRecordingHasTheThreeMistakesAndNoOtherFault) {
  const TemporaryFolder folder;
  const std::string recording = folder.path() / "demo.tidemark";
  ASSERT_EQ(demo({"--steps", "8", "--record", recording}).status, 0);
  const auto report = nlohmann::json::parse(run({prefix() / "bin/tidemark", "report", "--json", recording}).out);

  std::vector<nlohmann::json> unusable;
  std::ranges::copy_if(report.at("locality"), std::back_inserter(unusable),
                       [](const nlohmann::json& site) { return site.at("unusable") > 0; });
  ASSERT_EQ(unusable.size(), 1);
  EXPECT_EQ(unusable[0].at("verdicts").at("pageable"), 1);
  EXPECT_GT(report.at("locality").size(), 10) << "the training's operands are checked too";

  ASSERT_EQ(report.at("ooms").size(), 1);
  EXPECT_EQ(report.at("ooms")[0].at("label"), "huge batch");
  ASSERT_FALSE(report.at("bounces").empty());
  for (const nlohmann::json& bounce : report.at("bounces")) EXPECT_EQ(bounce.at("label"), "scores");
  EXPECT_TRUE(report.at("leaks").empty());
}

TEST_P(Demo, SaysWhyItCannotRun) {
  const Outcome starved = demo({"--limit", "2MiB"});
  EXPECT_EQ(starved.status, 3);
  EXPECT_THAT(starved.err, HasSubstr("tidemark demo: out of memory"));
  const Outcome wrong = demo({"--steps", "0"});
  EXPECT_EQ(wrong.status, 2);
  EXPECT_THAT(wrong.err, HasSubstr("--steps"));
}

}  // namespace
}  // namespace tidemark::test

// Recordings of real programs.

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "support.hpp"
#include "support/device_labels.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

class Recorded : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (device == "cuda:0") TIDEMARK_NEED_GPU();
  }

  void record_planted_faults() const {
    const Outcome outcome = run({"env", "TIDEMARK_RECORD=" + file, "TIDEMARK_DEVICE=" + device,
                                 prefix() / "libexec/tidemark/planted_faults_example"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  const std::string device = GetParam();
  const TemporaryFolder folder;
  const std::string file = folder.path() / "run.tidemark";
  const std::string csv = folder.path() / "run.csv";
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "16GiB"};
};

std::string planted_at(int line) { return "planted_faults.cpp:" + std::to_string(line); }

TEST_P(Recorded, TheReportNamesTheLineOfEachPlantedFault) {
  record_planted_faults();
  const Json report = json_of({"report", file});
  EXPECT_EQ(report["device"], device);
  for (const auto& [list, line] :
       {std::pair{"leaks", LEAK_LINE}, {"locality", PAGEABLE_LINE}, {"bounces", BOUNCE_LINE}, {"ooms", OOM_LINE}}) {
    EXPECT_EQ(report[list].at(0)["line"], line) << list;
    EXPECT_THAT(report[list].at(0)["file"].get<std::string>(), testing::EndsWith("planted_faults.cpp")) << list;
  }
  EXPECT_EQ(report["leaks"].size(), 1U);

  const std::string whole = squeezed(output_of({"report", file}));
  const std::string first_screen = whole.substr(0, whole.find("\nPeak"));
  EXPECT_THAT(first_screen, HasSubstr("never freed " + planted_at(LEAK_LINE) + " history"));
  EXPECT_THAT(first_screen, HasSubstr("pageable pointer " + planted_at(PAGEABLE_LINE)));
  EXPECT_THAT(first_screen, HasSubstr("copied " + planted_at(BOUNCE_LINE) + " scores"));
  EXPECT_THAT(first_screen, HasSubstr("refused " + planted_at(OOM_LINE) + " logits"));
  EXPECT_EQ(command({"check", file, "--no-leaks"}).status, 1);
}

TEST_P(Recorded, AStackLeadsFromTheLeakToItsCaller) {
  const ScopedVariable stacks{"TIDEMARK_STACKS", "on"};
  record_planted_faults();
  EXPECT_THAT(json_of({"report", file})["leaks"][0]["stack"].dump(), HasSubstr("main"));
  const std::string text = output_of({"report", file});
  EXPECT_THAT(text, HasSubstr("      in main"));
  EXPECT_THAT(text, Not(HasSubstr("in _start")));
}

TEST_P(Recorded, ATracesTotalsAreTheRuntimesAndItsExportReplaysToTheSamePeak) {
  const std::string trace = prefix() / "share/tidemark/traces/resnet50_train.csv.zst";
  const std::string metrics = folder.path() / "metrics";
  const Json replay = json_of({"replay", trace, "--device", device, "--record", file, "--metrics-file", metrics});
  const Json report = json_of({"report", file});
  EXPECT_EQ(report["truncated"], false);
  EXPECT_EQ(report["dropped_events"], 0);
  EXPECT_EQ(report["peak_live_bytes"], replay["peak_live_bytes"]);
  EXPECT_EQ(report["heaps"][0]["peak_reserved_bytes"], replay["peak_reserved_bytes"]);
  EXPECT_THAT(read_file(metrics), HasSubstr("\ntidemark_allocations_total{" + device_labels(device) +
                                            R"(,kind="device"} )" + report["allocations"].dump() + "\n"));
  ASSERT_FALSE(report["caches"].empty());
  for (const Json& cache : report["caches"]) {
    EXPECT_EQ(cache["hits"], replay["caches"][cache["cache"].get<std::string>()]["hits"]);
  }

  output_of({"export", file, "-o", csv});
  EXPECT_EQ(json_of({"replay", csv, "--device", device})["peak_live_bytes"], replay["peak_live_bytes"]);
}

TEST_P(Recorded, ARecordingStartedLateHasTheBlocksThatWereThere) {
  Runtime runtime{{.device = device}};
  const Stream stream = runtime.make_stream();
  const Allocation early = runtime.allocate(3_MiB, stream, "early");
  {
    const Profiler profiler{{.record = file}};
    for (std::size_t size = 1; size <= 100; ++size) runtime.free_raw(runtime.allocate_raw(size * 1000, stream));
  }

  const PoolStats stats = runtime.stats();
  const Json report = json_of({"report", file});
  EXPECT_EQ(report["peak_live_bytes"], stats.peak_requested);
  EXPECT_EQ(report["allocations"], stats.allocations);
  EXPECT_EQ(report["frees"], stats.frees);
  EXPECT_EQ(report["leaked_bytes"], stats.bytes.requested);
  output_of({"export", file, "-o", csv});
  EXPECT_EQ(json_of({"replay", csv, "--device", device})["peak_live_bytes"], stats.peak_requested);
}

INSTANTIATE_TEST_SUITE_P(Host, Recorded, testing::Values("host:0"));
INSTANTIATE_TEST_SUITE_P(Cuda, Recorded, testing::Values("cuda:0"));

}  // namespace
}  // namespace tidemark::test

#include "support.hpp"

namespace tidemark::test {
namespace {

using Report = Scripted;

TEST_F(Report, NamesThePeaksOwnersAndTheLeak) {
  allocate(1_MiB, "history", 10);
  script.wait(std::chrono::seconds{2});
  script.free(script.allocate(heap, 3_MiB, script.origin({"logits", "src/model.cpp", 20, "forward", "step/forward"})));
  const std::string file = ended();

  const Json report = json_of({"report", file});
  EXPECT_EQ(report["peak_live_bytes"], 4_MiB);
  EXPECT_EQ(report["allocations"], 2);
  EXPECT_EQ(report["frees"], 1);
  EXPECT_EQ(report["leaked_bytes"], 1_MiB);
  EXPECT_EQ(report["truncated"], false);
  EXPECT_EQ(report["device"], "cuda:0");
  EXPECT_EQ(report["peaks"][0]["owners"][0]["file"], "src/model.cpp");

  const std::string text = squeezed(output_of({"report", file}));
  EXPECT_THAT(text, HasSubstr("train (process 4242"));
  EXPECT_THAT(text, HasSubstr("leak 1.00 MiB never freed train.cpp:10 history"));
  EXPECT_THAT(text, HasSubstr("Peak: 4.00 MiB live on cuda:0, at 2.00 s"));
  EXPECT_THAT(text, HasSubstr("3.00 MiB 75.0% 1 model.cpp:20 logits step/forward"));
  EXPECT_THAT(text, HasSubstr("Calls: unavailable"));
}

TEST_F(Report, ThePeakIsTheFullestDevicesAndTheOtherTotalsAreSums) {
  const recording::HeapId neighbour = script.heap();
  script.free(allocate(5_MiB, "alone", 1));
  const std::uint64_t first = allocate(4_MiB, "together", 2);
  script.allocate(neighbour, 3_MiB, script.origin("together", "src/train.cpp", 2));
  script.free(first);
  script.allocate(script.heap("cuda:1"), 6_MiB);
  script.allocate(script.heap("cuda:0", MemoryKind::pinned), 50_MiB);

  const Json report = json_of({"report", ended()});
  EXPECT_EQ(report["peak_live_bytes"], 7_MiB);
  EXPECT_EQ(report["peaks"][0]["owners"][0]["blocks"], 2);
  EXPECT_EQ(report["peaks"][1]["device"], "cuda:1");
  EXPECT_EQ(report["allocations"], 4);
  EXPECT_EQ(report["leaked_bytes"], 9_MiB);
  EXPECT_EQ(report["leaked_host_bytes"], 50_MiB);
  EXPECT_EQ(report["leaks"][0]["heap"], "cuda:0 pinned");
  EXPECT_EQ(report["heaps"].size(), 4U);
}

TEST_F(Report, APeakFromBeforeTheRecordingCountsButHasNoOwners) {
  script.add(recording::HeapReset{.heap = heap, .allocations = 9, .frees = 9, .peak_requested = 8_MiB});
  script.free(allocate(1_MiB, "later", 1));
  const std::string file = ended();
  EXPECT_EQ(json_of({"report", file})["peak_live_bytes"], 8_MiB);
  const std::string text = output_of({"report", file});
  EXPECT_THAT(text, HasSubstr("8.00 MiB live on cuda:0, at a moment that was not recorded"));
  EXPECT_THAT(text, HasSubstr("The fullest recorded moment had 1.00 MiB"));
}

TEST_F(Report, ExplainsOnlyTheFirstAndLastOfALinesOoms) {
  for (const char* why : {"first cause", "second cause", "last cause"}) {
    script.refuse(heap, 9_GiB, script.origin("logits", "a.cpp", 5), why);
  }
  const std::string text = output_of({"report", ended()});
  EXPECT_THAT(text, testing::AllOf(HasSubstr("3 refusals"), HasSubstr("first cause"), HasSubstr("last cause")));
  EXPECT_THAT(text, testing::Not(HasSubstr("second cause")));
}

TEST_F(Report, ShowsEachOomAndWhatWasDroppedOrUnmatched) {
  script.refuse(heap, 9_GiB, script.origin("logits", "a.cpp", 5), "out of memory\n  cause  too large");
  script.refuse(heap, 1_GiB, script.origin("cache", "b.cpp", 6), "out of memory again");
  script.add(recording::Dropped{1234});
  script.add(recording::Freed{heap, 0x1000});
  const std::string text = squeezed(output_of({"report", ended()}));
  EXPECT_THAT(text, HasSubstr("Out of memory: 2 refusals"));
  EXPECT_THAT(text, HasSubstr("a.cpp:5 asked for 9.00 GiB"));
  EXPECT_THAT(text, HasSubstr("\n cause too large\n"));
  EXPECT_THAT(text, HasSubstr("b.cpp:6 asked for 1.00 GiB"));
  EXPECT_THAT(text, HasSubstr("dropped 1,234 events"));
  EXPECT_THAT(text, HasSubstr("unmatched 1 event"));
}

TEST_F(Report, ShowsHitRatesAndDeviceTimes) {
  script.reading("tidemark_cache_hits_total", {{"device", "cuda:0"}, {"cache", "small"}}, 99'999);
  script.reading("tidemark_cache_misses_total", {{"device", "cuda:0"}, {"cache", "small"}}, 1);
  script.reading("tidemark_calls_total", {{"call", "ops.gemm"}}, 100);
  script.reading("tidemark_op_device_seconds_bucket", {{"device", "cuda:0"}, {"op", "gemm"}, {"le", "0.004194304"}}, 1);
  script.reading("tidemark_op_device_seconds_sum", {{"device", "cuda:0"}, {"op", "gemm"}}, 0.003);
  const std::string file = ended();

  const std::string text = squeezed(output_of({"report", file}));
  EXPECT_THAT(text, HasSubstr("small cuda:0 99.9% 99,999 1"));
  EXPECT_THAT(text, HasSubstr("ops.gemm 1 300 ms 3.00 ms"));
  const Json gemm = json_of({"report", file})["calls"][0];
  EXPECT_EQ(gemm["mean_seconds"], nullptr);
  EXPECT_EQ(gemm["on_device"]["mean_seconds"], 0.003);
}

TEST_F(Report, SaysHowManyOwnersItLeavesOut) {
  for (std::uint32_t line = 1; line <= 25; ++line) allocate(line, "many", line);
  const std::string file = ended();
  EXPECT_THAT(output_of({"report", file}), HasSubstr("and 15 more"));
  EXPECT_EQ(json_of({"report", file})["leaks"].size(), 25U);
}

TEST_F(Report, FailsIfItsOutputIsLost) {
  const Outcome outcome = run({"sh", "-c", R"("$0" report "$1" >/dev/full)", program(), ended()});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
}

}  // namespace
}  // namespace tidemark::test

// What the tools say of memory that is off the device.

#include <chrono>
#include <optional>
#include <source_location>
#include <thread>

#include "tidemark/framework_pool.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

class Overflows : public Scripted {
 protected:
  using Kind = recording::Moved::Kind;

  recording::OriginId at_line(const std::string& label, std::uint32_t line) {
    return script.origin(label, "src/train.cpp", line);
  }

  void move(Kind kind, std::uint64_t address, std::uint64_t bytes, Residency to, recording::OriginId cause = {}) {
    script.add(recording::Relocated{heap, address, bytes, to});
    script.add(recording::Moved{heap, kind, weights, cause, 1, bytes, std::chrono::milliseconds{250}});
  }

  /// Twice, a long batch pushes 6 MiB of the weights out.
  void train() {
    const std::uint64_t model = script.allocate(heap, 10_MiB, weights);
    for (int step = 0; step < 2; ++step) {
      move(Kind::overflow, model, 6_MiB, Residency::host, at_line("batch", 20));
      script.free(allocate(8_MiB, "batch", 20));
      move(Kind::bring_back, model, 6_MiB, Residency::device);
    }
    script.free(model);
  }

  /// Pinned blocks that keep coming, and are never freed.
  void keep_on_host(const char* label) {
    const recording::HeapId pinned = script.heap("cuda:0", MemoryKind::pinned);
    for (std::uint64_t step = 1; step <= 40; ++step) {
      script.allocate(pinned, 2_MiB, at_line(label, 30));
      script.add(recording::StepEnded{step});
    }
  }

  const recording::OriginId weights = at_line("weights", 10);
};

TEST_F(Overflows, TheFindingHasThePeakTheLinesTheTimeAndTheRemedy) {
  train();
  const std::string file = ended();
  const Json report = json_of({"report", file});
  ASSERT_EQ(report["findings"].size(), 1);
  const Json& finding = report["findings"][0];
  EXPECT_EQ(finding["kind"], "overflow");
  EXPECT_EQ(finding["line"], 20);
  EXPECT_EQ(finding["bytes"], 6_MiB);
  EXPECT_EQ(finding["seconds"], 1.0);
  EXPECT_THAT(finding["advice"].dump(), testing::AllOf(HasSubstr("train.cpp:10 12.0 MiB"),
                                                       HasSubstr("at most 6.00 MiB more"), HasSubstr("not measured")));

  const Json& overflow = report["overflows"][0];
  EXPECT_EQ(overflow["to_host_bytes"], 12_MiB);
  EXPECT_EQ(overflow["to_device_bytes"], 12_MiB);
  EXPECT_EQ(overflow["owners"][0]["stalled_seconds"], 1.0);
  EXPECT_EQ(overflow["causes"].size(), 1);
  EXPECT_THAT(squeezed(output_of({"report", file})), HasSubstr("12.0 MiB 2 1.00 s train.cpp:10 weights"));
}

TEST_F(Overflows, OffloadedMemoryCountsAndHasNoSlowKernels) {
  allocate(1_MiB, "weights", 10);
  script.add(recording::Offloaded{heap, 3_MiB});
  script.add(recording::Moved{heap, Kind::offload, at_line("hidden", 12), {}, 1, 3_MiB});
  script.add(recording::Moved{heap, Kind::stall, at_line("hidden", 12), {}, 1, 0, std::chrono::seconds{2}});
  script.add(recording::Moved{heap, Kind::stall, {}, {}, 1, 0, std::chrono::seconds{1}});
  script.add(recording::Offloaded{heap, 0});
  const Json finding = json_of({"report", saved()})["findings"][0];
  EXPECT_EQ(finding["bytes"], 3_MiB);
  EXPECT_EQ(finding["line"], 12);
  EXPECT_EQ(finding["count"], 1);
  EXPECT_EQ(finding["seconds"], 3.0);
  EXPECT_THAT(finding["advice"].dump(), testing::AllOf(Not(HasSubstr("Kernels")), Not(HasSubstr("Requests"))));
}

TEST_F(Overflows, CheckFailsOnThem) {
  train();
  const Outcome outcome = command({"check", ended(), "--no-overflow"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(squeezed(outcome.out), HasSubstr("FAILED up to 6.00 MiB of cuda:0 device overflowed"));
}

TEST_F(Overflows, CheckPassesOnlyOnAWholeRecordingWithNone) {
  script.free(allocate(1_MiB, "weights", 10));
  const Outcome cut_short = command({"check", saved(), "--no-overflow"});
  EXPECT_EQ(cut_short.status, 1);
  EXPECT_THAT(cut_short.out, HasSubstr("UNKNOWN"));
  EXPECT_THAT(output_of({"check", ended(), "--no-overflow"}), HasSubstr("nothing overflowed"));
}

TEST_F(Overflows, TheAllocatorsCountShowsThoseFromBeforeTheRecording) {
  script.free(allocate(1_MiB, "weights", 10));
  script.reading("tidemark_overflow_moved_bytes_total", {{"direction", "download"}}, 5_MiB);
  script.reading("tidemark_overflow_moved_bytes_total", {{"direction", "upload"}}, 5_MiB);
  const Outcome outcome = command({"check", ended(), "--no-overflow"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(squeezed(outcome.out), HasSubstr("overflow 5.00 MiB moved to the host"));
}

TEST_F(Overflows, SleepIsNoFindingAndItsCopiesAreNoLeak) {
  const std::uint64_t model = script.allocate(heap, 10_MiB, weights);
  move(Kind::sleep, model, 10_MiB, Residency::asleep);
  keep_on_host(events::asleep_label);
  move(Kind::wake, model, 10_MiB, Residency::device);
  script.free(model);
  EXPECT_THAT(output_of({"check", ended(), "--no-leaks", "--no-overflow"}), Not(HasSubstr("Findings")));
}

TEST_F(Overflows, OffloadedCopiesAreNoLeak) {
  script.add(recording::Offloaded{heap, 80_MiB});
  keep_on_host(events::offloaded_label);
  EXPECT_EQ(json_of({"report", ended()})["leaks"], Json::array());
}

TEST_F(Overflows, AProgramsOwnBlocksLeakWhateverTheyAreCalled) {
  keep_on_host(events::offloaded_label);
  EXPECT_EQ(json_of({"report", ended()})["leaked_host_bytes"], 80_MiB);
}

TEST_F(Overflows, TheDevicesPartsAddUpWithoutWhatHasLeftIt) {
  const std::uint64_t model = script.allocate(heap, 120_MiB, weights);
  move(Kind::overflow, model, 30_MiB, Residency::host);
  move(Kind::sleep, model + 30_MiB, 50_MiB, Residency::asleep);
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 100_MiB);
  script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}}, 45_MiB);
  const Json device = json_of({"report", saved()})["devices"][0];
  EXPECT_EQ(device["reserved_bytes"], 120_MiB);
  EXPECT_EQ(device["overflowed_bytes"], 30_MiB);
  EXPECT_EQ(device["asleep_bytes"], 50_MiB);
  EXPECT_EQ(device["other_bytes"], 45_MiB);
  EXPECT_EQ(device["free_bytes"], 15_MiB);
}

/// The test's own process is the program, with 32 MiB of its 64 MiB taken by weights.
class RealOverflows : public testing::Test {
 protected:
  std::string ended() {
    weights.reset();
    profiler.reset();
    return file;
  }
  static std::string top() { return squeezed(output_of({"top", "--once"})); }

  const TemporaryFolder folder;
  const std::string file = folder.path() / "run.tidemark";
  const ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", folder.path().c_str()};
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "1GiB"};
  std::optional<Profiler> profiler{ProfilerOptions{.record = file, .attach = true}};
  Runtime runtime{{.device = "host:0", .limit = 64_MiB, .overflow = 64_MiB}};
  const Stream stream = runtime.make_stream();
  Allocation weights = runtime.allocate(32_MiB, stream, "weights");
};

TEST_F(RealOverflows, TheReportAndTopHaveTheAllocatorsOwnFigures) {
  const std::uint32_t line = std::source_location::current().line() + 1;
  Allocation batch = runtime.allocate(48_MiB, stream, "batch");
  const ResidencyStats stats = runtime.stats().residency;
  EXPECT_THAT(top(), HasSubstr("off the device: " + format_size(stats.overflowed) + " overflowed"));
  EXPECT_THAT(top(), HasSubstr("live " + format_size(80_MiB - stats.overflowed) + " ▓"));
  batch.reset();

  const Json report = json_of({"report", ended()});
  ASSERT_EQ(report["findings"].size(), 1);
  EXPECT_EQ(report["findings"][0]["line"], line);
  EXPECT_EQ(report["findings"][0]["bytes"], stats.overflowed);
  EXPECT_GT(report["findings"][0]["seconds"], 0);
  EXPECT_EQ(report["overflows"][0]["to_host_bytes"], stats.moved_to_host);
  EXPECT_EQ(report["overflows"][0]["owners"][0]["label"], "weights");
  EXPECT_EQ(command({"check", file, "--no-overflow"}).status, 1);
}

TEST_F(RealOverflows, ABlockThatIsLargerThanTheLimitIsNamed) {
  runtime.allocate(70_MiB, stream, "table").reset();
  EXPECT_EQ(json_of({"report", ended()})["findings"][0]["label"], "table");
}

TEST_F(RealOverflows, WhatAFrameworkOffloadsCountsOnlyWhileItIsOnTheHost) {
  const detail::FrameworkPool pool{runtime};
  for (const bool comes_back : {false, true, false}) {
    const Allocation saved = runtime.allocate(8_MiB, stream, "hidden");
    ASSERT_TRUE(pool.begin_offload(saved.data(), saved.size()));
    EXPECT_THAT(top(), HasSubstr("off the device: 8.00 MiB offloaded"));
    pool.end_offload(comes_back ? saved.data() : nullptr, saved.size());
  }
  const Json finding = json_of({"report", ended()})["findings"][0];
  EXPECT_EQ(finding["label"], "hidden");
  EXPECT_EQ(finding["bytes"], 8_MiB);
}

TEST_F(RealOverflows, TheTimeThatAStreamStandsStillForAnOffloadReachesItsOwnersRowUnasked) {
  constexpr std::chrono::milliseconds copy_time{20};
  const detail::FrameworkPool pool{runtime};
  ASSERT_TRUE(pool.begin_offload(weights.data(), weights.size()));
  pool.end_offload(weights.data(), weights.size());
  pool.time_stall(stream.handle(), weights.data(),
                  [&] { runtime.device().enqueue([&] { std::this_thread::sleep_for(copy_time); }, stream.handle()); });
  for (int look = 0; look < 1000 && runtime.stats().residency.stalled < copy_time; ++look) {
    std::this_thread::sleep_for(copy_time);
  }
  const Json report = json_of({"report", ended()});
  EXPECT_GE(report["findings"][0]["seconds"], 0.02);
  EXPECT_EQ(report["overflows"][0]["owners"][0]["stalled_seconds"], report["findings"][0]["seconds"]);
}

TEST_F(RealOverflows, SleepShowsInTopAndPassesEveryCheck) {
  for (int night = 0; night < 20; ++night) {
    runtime.sleep();
    runtime.wake();
  }
  runtime.sleep();
  EXPECT_THAT(top(), testing::AllOf(HasSubstr("live 0 B ▓"), HasSubstr("off the device: 32.0 MiB asleep")));
  EXPECT_THAT(output_of({"check", ended(), "--no-leaks", "--no-overflow"}), Not(HasSubstr("Findings")));
}

TEST_F(RealOverflows, TheReportHasTheLimitInForceAndNoRequestForWhatItMoved) {
  runtime.set_limit(16_MiB);
  const Json report = json_of({"report", ended()});
  EXPECT_EQ(report["heaps"][0]["limit_bytes"], 16_MiB);
  EXPECT_EQ(report["overflows"][0]["causes"], Json::array());
  EXPECT_EQ(report["findings"][0]["label"], "weights");
}

}  // namespace
}  // namespace tidemark::test

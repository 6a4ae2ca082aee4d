#include <filesystem>

#include "support.hpp"

namespace tidemark::test {
namespace {

class Export : public Scripted {
 protected:
  Json replayed(const std::string& file) const {
    output_of({"export", file, "-o", path_of("trace.csv")});
    return json_of({"replay", path_of("trace.csv"), "--device", "host"});
  }

  /// The Perfetto events of one phase.
  static Json traced(const std::string& file, const char* phase) {
    const Json trace = Json::parse(output_of({"export", file, "--format", "perfetto", "-o", "-"}));
    Json found = Json::array();
    for (const Json& event : trace["traceEvents"]) {
      if (event["ph"] == phase) found.push_back(event);
    }
    return found;
  }

  ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "1GiB"};
};

TEST_F(Export, CsvReplaysToThePeakThroughSnapshotsAndUnmatchedEvents) {
  script.add(recording::Held{{heap, 0x10000000, 3_MiB}, recording::Time{-5}});
  script.add(recording::Held{{heap, 0x20000000, 9_MiB}, recording::Time{-5}, true});
  script.add(recording::Freed{heap, 0x30000000});
  script.add(recording::Dropped{2});
  script.add(recording::HeapReset{.heap = heap, .allocations = 4, .frees = 3});
  script.add(recording::Held{{heap, 0x40000000, 2_MiB}});
  script.add(recording::Allocated{heap, 0x50000000, 1_MiB});
  script.add(recording::Allocated{heap, 0x50000000, 2_MiB});
  script.refuse(heap, 90_GiB, {}, "no room");
  script.add(recording::Allocated{script.heap(), 0x50000000, 1_MiB});
  script.allocate(script.heap("cuda:0", MemoryKind::pinned), 64_MiB);
  const std::string file = ended();

  EXPECT_EQ(json_of({"report", file})["peak_live_bytes"], 5_MiB);
  EXPECT_EQ(replayed(file)["peak_live_bytes"], 5_MiB);
}

TEST_F(Export, CsvOfADamagedRecordingStillReplays) {
  allocate(2_MiB, "kept", 1);
  EXPECT_EQ(replayed(damaged())["peak_live_bytes"], 2_MiB);
}

TEST_F(Export, CsvHasOneDeviceAndItsStreams) {
  allocate(100, "weights", 1);
  const recording::HeapId other = script.heap("cuda:1");
  script.allocate(other, 200, script.origin({.stream = "copy"}));
  script.allocate(other, 300, script.origin({.stream = "compute"}));
  const std::string file = ended();

  EXPECT_EQ(replayed(file)["streams"], 2);
  const std::string csv = output_of({"export", file, "--format", "csv", "--device", "cuda:0", "-o", "-"});
  EXPECT_THAT(csv, testing::EndsWith(",allocate,0x1,100,0x0,\"weights\",\"train.cpp:1\"\n"));
  expect_refusal({"export", file, "--device", "cuda:7", "-o", path_of("x.csv")}, "recorded on cuda:0, cuda:1");
}

TEST_F(Export, PerfettoHasSlicesAndOomsOnTheirThreads) {
  const recording::OriginId worker = script.origin({.label = "batch", .file = "io.cpp", .line = 4, .thread = 77});
  script.wait(std::chrono::milliseconds{1});
  script.activity(recording::Activity::Kind::op, "gemm", std::chrono::microseconds{250});
  script.activity(recording::Activity::Kind::upload, "prefetch", std::chrono::microseconds{5}, 4096, worker);
  script.refuse(heap, 1_GiB, worker, "no room");
  const std::string file = ended();

  const Json slices = traced(file, "X");
  ASSERT_EQ(slices.size(), 2U);
  EXPECT_EQ(slices[0]["name"], "gemm");
  EXPECT_NEAR(slices[0]["ts"].get<double>(), 1000, 1);
  EXPECT_EQ(slices[0]["dur"], 250);
  EXPECT_EQ(slices[1]["name"], "upload");
  EXPECT_EQ(slices[1]["tid"], 77);
  EXPECT_EQ(slices[1]["args"]["bytes"], 4096);
  const Json oom = traced(file, "i").at(0);
  EXPECT_EQ(oom["tid"], 77);
  EXPECT_EQ(oom["args"]["line"], "io.cpp:4");
}

TEST_F(Export, PerfettosCounterIsThinnedButKeepsThePeakAndTheEnd) {
  for (int i = 0; i < 100; ++i) script.free(allocate(i == 50 ? 8_MiB : 1_KiB, "brief", 1));
  script.wait(std::chrono::seconds{1000});
  allocate(512, "last", 2);

  const Json points = traced(saved(), "C");
  ASSERT_EQ(points.size(), 3U);
  EXPECT_EQ(points[0]["name"], "cuda:0 device");
  EXPECT_EQ(points[0]["args"]["requested"], 8_MiB);
  EXPECT_EQ(points[1]["args"]["requested"], 0);
  EXPECT_EQ(points[2]["args"]["requested"], 512);
}

TEST_F(Export, PerfettosCountersAreNamedWithoutTheUuid) {
  script.reading("tidemark_cache_hits_total", {{"device", "cuda:0"}, {"uuid", "GPU-1234"}, {"cache", "small"}}, 7);
  EXPECT_EQ(traced(saved(), "C").at(0)["name"], "tidemark_cache_hits_total cuda:0 small");
}

TEST_F(Export, NeverOverwritesARecording) {
  allocate(100, "weights", 1);
  const std::string file = ended();
  std::filesystem::create_symlink(file, path_of("soft.json"));
  std::filesystem::create_hard_link(file, path_of("hard.csv"));
  for (const std::string& output :
       {file, path_of("soft.json"), path_of("hard.csv"), script.write(path_of("other.tidemark")).string()}) {
    expect_refusal({"export", file, "--format", "csv", "-o", output}, "is a recording");
  }
  EXPECT_EQ(read_file(file), script.bytes());
}

TEST_F(Export, ARefusalLeavesTheOutputAsItWas) {
  const std::string file = ended();
  const std::string output = folder.write("old.csv", "precious");
  expect_refusal({"export", path_of("missing"), "-o", output}, "No such file");
  expect_refusal({"export", file, "-o", output}, "has no blocks of device memory");
  expect_refusal({"export", file, "--format", "xml", "-o", output}, "is not a format");
  EXPECT_EQ(read_file(output), "precious");

  expect_refusal({"export", file, "-o", path_of("out.txt")}, "add --format");
  expect_refusal({"export", file, "-o", path_of("no/folder.json")}, "cannot write");
  EXPECT_EQ(command({"export", file, "--format", "perfetto", "-o", "/dev/full"}).status, 1);
}

}  // namespace
}  // namespace tidemark::test

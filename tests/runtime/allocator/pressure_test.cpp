// What happens at the limit, and how memory goes back to the driver.

#include <vector>

#include "tidemark/scope.hpp"

#include "runtime/allocator/simulated.hpp"
#include "support/process.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Pressure : public Simulated {
 protected:
  /// Fills `bytes` with blocks and frees every other one, all with kernels in flight.
  std::vector<Allocation> checkerboard(std::size_t bytes, std::size_t block_size, const Stream& stream) {
    std::vector<Allocation> blocks(bytes / block_size);
    for (Allocation& block : blocks) block = busy(block_size, stream);
    for (std::size_t block = 0; block < blocks.size(); block += 2) blocks[block].reset();
    return blocks;
  }
};

TEST_F(Pressure, HolesCannotCauseAnOom) {
  Runtime& runtime = start({.limit = 200_MiB});
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> blocks = checkerboard(200_MiB, 2_MiB, stream);

  const Allocation large = busy(80_MiB, stream);
  for (const Allocation& block : blocks) {
    if (block.size() != 0) write(stream, block);
  }
  EXPECT_EQ(runtime.stats().peak_reserved, 200_MiB);
  EXPECT_EQ(runtime.stats().remapped_pages, 40);
}

TEST_F(Pressure, PagesMoveWhenItIsTheDriverThatRunsOut) {
  Runtime& runtime = start();
  device->occupy(1_GiB - 210_MiB);
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> blocks = checkerboard(200_MiB, 2_MiB, stream);

  const Allocation all_that_is_left = busy(110_MiB, stream);
  EXPECT_THAT(oom(2_MiB, stream), AllOf(HasSubstr("the driver has no more"), HasSubstr("814 MiB held by other")));
}

TEST_F(Pressure, AnOomNamesTheScopesOfTheRequestAndOfTheOwners) {
  Runtime& runtime = start({.limit = 20_MiB});
  const Stream stream = runtime.make_stream();
  const Scope step{"step"};
  const Allocation labelled = runtime.allocate(8_MiB, stream, "weights");
  const Scope forward{"forward"};
  const Allocation unlabelled = runtime.allocate(4_MiB, stream);
  EXPECT_THAT(oom(10_MiB, stream), AllOf(HasSubstr("of device memory under \"step/forward\"\n"),
                                         HasSubstr("8.00 MiB in 1 block: \"weights\" under \"step\"\n"),
                                         HasSubstr("4.00 MiB in 1 block: under \"step/forward\"")));
}

TEST_F(Pressure, PagesMoveBetweenSmallAndLargeBlocks) {
  Runtime& runtime = start({.limit = 20_MiB});
  const Stream stream = runtime.make_stream();
  for (int round = 0; round < 2; ++round) {
    checkerboard(20_MiB, 64_KiB, stream);
    busy(20_MiB, stream);
  }
  EXPECT_EQ(runtime.stats().remapped_pages, 30);
}

TEST_F(Pressure, ATraceFitsTheSameLimitOnAnyNumberOfStreams) {
  const replay::Trace trace = replay::read_trace(prefix() / "share/tidemark/traces/resnet50_train.csv.zst");
  const std::size_t limit = trace.peak_live_bytes + trace.peak_live_bytes / 50 + 32_MiB;
  for (const std::size_t count : {1U, 2U, 16U}) {
    Runtime& runtime = start({.limit = limit}, {.capacity = 8_GiB});
    std::vector<Stream> streams;
    while (streams.size() < count) streams.push_back(runtime.make_stream());
    std::vector<Allocation> slots(trace.slots);
    std::size_t turn = 0;
    for (const replay::Event& event : trace.events) {
      const bool allocates = event.action == replay::Action::allocate;
      slots[event.slot] = allocates ? busy(event.bytes, streams[turn++ % count]) : Allocation{};
    }
    EXPECT_EQ(runtime.stats().peak_requested, trace.peak_live_bytes);
    EXPECT_THAT(device->violations(), testing::IsEmpty()) << count << " streams";
  }
}

TEST_F(Pressure, ManyStreamsStayNearThePeakWithNoLimit) {
  const replay::Trace trace = replay::read_trace(prefix() / "share/tidemark/traces/bert_checkpoint_train.csv.zst");
  Runtime& runtime = start({}, {.capacity = 16_GiB});
  std::vector<Stream> streams;
  while (streams.size() < 16) streams.push_back(runtime.make_stream());
  std::vector<Allocation> slots(trace.slots);
  std::size_t turn = 0;
  for (const replay::Event& event : trace.events) {
    const bool allocates = event.action == replay::Action::allocate;
    slots[event.slot] = allocates ? runtime.allocate(event.bytes, streams[turn++ % streams.size()]) : Allocation{};
  }
  EXPECT_LE(runtime.stats().peak_reserved, trace.peak_live_bytes * 5 / 4 + 32_MiB);
}

TEST_F(Pressure, TrimWaitsForKernelsBeforeItUnmaps) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  busy(4_KiB, stream);
  busy(10_MiB, stream);
  EXPECT_EQ(runtime.trim(), 12_MiB);
  EXPECT_EQ(device->free_bytes(), 1_GiB);
  EXPECT_EQ(runtime.trim(), 0);
}

TEST_F(Pressure, TheCacheKeepsToItsBoundWithoutBlocking) {
  Runtime& runtime = start({.max_cached = 8_MiB});
  const Stream stream = runtime.make_stream();
  busy(100_MiB, stream);
  EXPECT_EQ(usage().cached, 100_MiB);  // a kernel still uses it
  EXPECT_EQ(device->host_waits(), 0);

  stream.synchronize();
  for (const std::size_t bytes : {20_MiB, 256_KiB}) {
    std::vector<Allocation> blocks(100_MiB / bytes);
    for (Allocation& block : blocks) block = runtime.allocate(bytes, stream);
    blocks.clear();
    EXPECT_THAT(usage().cached, AllOf(testing::Gt(0), testing::Le(8_MiB + 4_MiB)));
  }
}

TEST_F(Pressure, TheErrorSaysWhy) {
  Runtime& runtime = start({.limit = 100_MiB});
  device->occupy(300_MiB);
  const Stream stream = runtime.make_stream();
  const Allocation first = runtime.allocate(30_MiB, stream, "activations");
  const Allocation second = runtime.allocate(30_MiB, stream, "activations");
  const Allocation third = runtime.allocate(1000, stream, "two\nlines {}");
  const Allocation fourth = runtime.allocate(4_MiB, stream);
  busy(10_MiB, stream);

  EXPECT_EQ(oom(50_MiB, stream, {.label = "logits"}),
            "out of memory on " + device->info().name + R"(: cannot allocate 50.0 MiB of device memory for "logits"
  cause        live blocks leave too little of the limit; it is short by 14.0 MiB
  limit        100 MiB
  reserved     76.0 MiB
  live         64.0 MiB, and 24 B of padding
  pending      0 B
  cached       12.0 MiB
  largest hole 10.0 MiB
  others       300 MiB held by other processes and libraries; 648 MiB of 1.00 GiB free
  top owners   60.0 MiB in 2 blocks: "activations"
               4.00 MiB in 1 block: no label
               1000 B in 1 block: "two\nlines {}"
  overflow     off; TIDEMARK_OVERFLOW=16MiB would send the coldest memory to the host instead)");
  EXPECT_EQ(device->host_waits(), 0);
  EXPECT_EQ(runtime.stats().ooms, 1);
  EXPECT_NO_THROW(busy(34_MiB, stream));
}

TEST_F(Pressure, TheErrorOwnsUpToFragmentationWithinPages) {
  const Stream stream = start({.limit = 20_MiB}).make_stream();
  const std::vector<Allocation> blocks = checkerboard(20_MiB, 1_MiB, stream);
  EXPECT_THAT(oom(4_MiB, stream), AllOf(HasSubstr("fragmentation"), ContainsRegex("cached +10.0 MiB")));
}

}  // namespace
}  // namespace tidemark::test

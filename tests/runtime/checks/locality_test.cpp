#include <array>
#include <limits>
#include <vector>

#include <sys/mman.h>

#include "tidemark/checks.hpp"
#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using enum Locality;

const std::byte* at(const Allocation& block, std::size_t offset) { return block.as<std::byte>() + offset; }

using Verdicts = Simulated;

class VerdictsOnBlocks : public Simulated, public testing::WithParamInterface<std::tuple<Backing, std::size_t>> {};

INSTANTIATE_TEST_SUITE_P(SmallAndLarge, VerdictsOnBlocks,
                         testing::Combine(testing::Values(Backing::pages, Backing::segments),
                                          testing::Values(std::size_t{1000}, 5_MiB + 1)));

TEST_P(VerdictsOnBlocks, FollowTheRequestedSizeAndTheFree) {
  const auto [backing, size] = GetParam();
  Runtime& runtime = start({.backing = backing});
  const Stream stream = runtime.make_stream();
  Allocation block = runtime.allocate(size, stream);
  const Allocation next = runtime.allocate(size, stream);
  const std::byte* const first = at(block, 0);
  const std::size_t calls = device->calls();

  EXPECT_EQ(check_locality(first, size, stream), local);
  EXPECT_EQ(check_locality(first + size - 1, 1, stream), local);
  EXPECT_EQ(check_locality(first + 1, size, stream), out_of_bounds);
  EXPECT_EQ(check_locality(first + size + 1, 1, stream), out_of_bounds) << "the padding is not the caller's";
  EXPECT_EQ(check_locality(first + 1, std::numeric_limits<std::size_t>::max(), stream), out_of_bounds);
  EXPECT_EQ(device->calls(), calls);

  block.reset();
  EXPECT_EQ(check_locality(first, 1, stream), freed);
  EXPECT_EQ(check_locality(first + size - 1, 1, stream), freed);
  EXPECT_EQ(check_locality(at(next, 600), 1, stream), local);
}

TEST_F(Verdicts, ABlockIsFreedWhilePendingAndOnceUnmapped) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  Allocation block = runtime.allocate(4_MiB, stream);
  const void* const address = block.data();
  runtime.use_on(address, other);
  write(other, block);
  block.reset();
  ASSERT_EQ(usage().pending, 4_MiB);
  EXPECT_EQ(check_locality(address, 1, stream), freed);
  ASSERT_EQ(runtime.trim(), 4_MiB);
  EXPECT_EQ(check_locality(address, 1, stream), freed);
}

TEST_F(Verdicts, EachKindOfMemoryHasItsOwnWhoeverAllocatedIt) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (const auto& [kind, verdict] : {std::pair{MemoryKind::device, local},
                                      {MemoryKind::pinned, pinned_host},
                                      {MemoryKind::write_combined, pinned_host},
                                      {MemoryKind::managed, managed},
                                      {MemoryKind::pageable, pageable}}) {
    SCOPED_TRACE(to_string(kind));
    EXPECT_EQ(check_locality(at(runtime.allocate(100, stream, {.kind = kind}), 10), 90, stream), verdict);
    std::byte* const foreign = device->allocate(kind, 100);
    EXPECT_EQ(check_locality(foreign + 10, 90, stream), verdict);
    device->free(kind, foreign);
  }
}

TEST_F(Verdicts, TheProgramsOwnMemoryIsPageableAsFarAsItCanBeRead) {
  const Stream stream = start().make_stream();
  const std::array<int, 4> on_stack{};
  const std::vector<int> on_heap(4);
  EXPECT_EQ(check_locality(on_stack.data(), sizeof on_stack, stream), pageable);
  EXPECT_EQ(check_locality(on_heap.data(), sizeof on_stack, stream), pageable);
  EXPECT_EQ(check_locality(on_heap.data(), std::numeric_limits<std::size_t>::max(), stream), out_of_bounds);

  auto* const pages = static_cast<std::byte*>(mmap(nullptr, 128_KiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages, 64_KiB, PROT_READ), 0);
  EXPECT_EQ(check_locality(pages, 64_KiB, stream), pageable);
  EXPECT_EQ(check_locality(pages, 64_KiB + 1, stream), out_of_bounds);
  EXPECT_EQ(check_locality(pages + 64_KiB, 1, stream), unknown);
  munmap(pages, 128_KiB);
}

TEST_F(Verdicts, NullIsGoodForNoBytesOnly) {
  const Stream stream = start().make_stream();
  EXPECT_EQ(check_locality(nullptr, 0, stream), local);
  EXPECT_EQ(check_locality(nullptr, 1, stream), unknown);
}

TEST_F(Verdicts, ABuffersSidesAreKnown) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Buffer<float> buffer = runtime.buffer<float>(100);
  const float* const on_host = buffer.overwrite(host).data();
  const float* const on_device = buffer.view(40, 60).read(stream).data();
  EXPECT_EQ(check_locality(on_host, 400, stream), pinned_host);
  EXPECT_EQ(check_locality(on_device, 240, stream), local);
  EXPECT_EQ(check_locality(on_device, 241, stream), out_of_bounds);
  buffer.relocate(host);
  EXPECT_EQ(check_locality(on_device, 240, stream), freed);
}

TEST_F(Verdicts, ADeviceThatCanOnlyBeCopiedFromIsNoPeer) {
  const Stream stream = start().make_stream();
  const std::shared_ptr<Simulator> second = device->make_peer({});
  Runtime theirs{second, {}};
  const Stream their_stream = theirs.make_stream();
  EXPECT_EQ(check_locality(theirs.allocate(100, their_stream).data(), 100, stream), other_device);
  EXPECT_EQ(check_locality(theirs.allocate(100, their_stream, {.kind = MemoryKind::pinned}).data(), 100, stream),
            pinned_host);
  std::byte* const foreign = second->allocate(MemoryKind::device, 100);
  EXPECT_EQ(check_locality(foreign, 100, stream), other_device);
  second->free(MemoryKind::device, foreign);
}

TEST_F(Verdicts, AnotherDriversMemoryIsNeitherReachableNorPinned) {
  const Stream stream = start().make_stream();
  Runtime theirs{make_host_device(64_MiB), {}};
  const Stream their_stream = theirs.make_stream();
  EXPECT_EQ(check_locality(theirs.allocate(100, their_stream).data(), 100, stream), other_device);
  EXPECT_EQ(check_locality(theirs.allocate(100, their_stream, {.kind = MemoryKind::pinned}).data(), 100, stream),
            pageable);
}

TEST_F(Verdicts, AnotherRuntimesBlocksAreKnownForAsLongAsTheyLive) {
  const Stream stream = start().make_stream();
  Allocation block;
  {
    Runtime other{device, {}};
    block = other.allocate(100, other.make_stream());
  }
  const void* const address = block.data();
  EXPECT_EQ(check_locality(address, 100, stream), local);
  EXPECT_EQ(check_locality(address, 101, stream), out_of_bounds);
  block.reset();
  EXPECT_EQ(check_locality(address, 100, stream), unknown);
}

TEST(TwoHostDevices, ReachEachOthersMemoryWithinItsBounds) {
  Runtime ours{make_host_device(64_MiB, 0), {}};
  Runtime theirs{make_host_device(64_MiB, 1), {}};
  const Stream stream = ours.make_stream();
  Allocation block = theirs.allocate(100, theirs.make_stream());
  const std::byte* const middle = at(block, 50);
  EXPECT_EQ(check_locality(middle, 50, stream), peer);
  EXPECT_EQ(check_locality(middle, 51, stream), out_of_bounds);
  block.reset();
  EXPECT_EQ(check_locality(middle, 50, stream), freed);

  const std::byte* const foreign = theirs.device().allocate(MemoryKind::device, 100);
  EXPECT_EQ(check_locality(foreign + 50, 50, stream), peer);
  EXPECT_EQ(check_locality(foreign + 50, 51, stream), out_of_bounds);
}

TEST(AForeignRange, EndsWhereItsMappedPagesDo) {
  Runtime runtime{make_host_device(64_MiB), {}};
  const Stream stream = runtime.make_stream();
  std::byte* const range = runtime.device().reserve_range(6_MiB);
  runtime.device().map(range, std::array{runtime.device().create_page(2_MiB), runtime.device().create_page(2_MiB)});
  EXPECT_EQ(check_locality(range, 4_MiB, stream), local);
  EXPECT_EQ(check_locality(range, 4_MiB + 1, stream), out_of_bounds);
}

}  // namespace
}  // namespace tidemark::test

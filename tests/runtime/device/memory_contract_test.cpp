#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <future>
#include <span>

#include "runtime/device/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::AnyOf;
using testing::FieldsAre;
using testing::Optional;

constexpr std::array kinds{MemoryKind::device, MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed};

TEST_P(Contract, DescribesItself) {
  const DeviceInfo& info = device->info();
  EXPECT_EQ(info.name, GetParam() + ":0");
  EXPECT_NE(info.model, "");
  EXPECT_TRUE(std::has_single_bit(info.page_size));
  EXPECT_TRUE(info.virtual_memory);
  EXPECT_GT(device->free_bytes(), 0);
  EXPECT_LE(device->free_bytes(), info.capacity);
}

TEST_P(Contract, ARangeIsAlignedAndMayFarExceedTheCapacity) {
  const std::byte* const range = make_range(9 * device->info().capacity / page);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(range) % page, 0);
}

TEST_P(Contract, MappedPagesAreContiguousMemory) {
  std::byte* const range = make_range(3);
  const std::vector<Page> pages = make_pages(3);
  device->map(range, std::span{pages}.first(2));
  device->map(range + 2 * page, std::span{pages}.last(1));
  write(range, 3 * page, 7);
  EXPECT_THAT(read(range, 3 * page), AllAre(7));
  device->unmap(range, 3 * page);
}

TEST_P(Contract, AHostPageWorksBesideTheDevicesOwn) {
  std::byte* const range = make_range(2);
  const std::array pages{make_pages(1).front(), device->create_host_page(page)};
  EXPECT_TRUE(pages[1].on_host);
  device->map(range, pages);
  write(range, 2 * page, 7);
  EXPECT_THAT(read(range, 2 * page), AllAre(7));
  EXPECT_FALSE(device->is_exported(range, 2 * page));
  device->unmap(range, 2 * page);
  device->destroy_page(pages[1]);
}

TEST_P(Contract, WhileWorkIsHeldOnlyItsHolderCanQueueAny) {
  using namespace std::chrono_literals;
  std::byte* const memory = make_memory(MemoryKind::device, 1_KiB);
  const StreamHandle stream = make_stream();
  const UseLog uses{*device, {memory, 1_KiB}};
  ASSERT_TRUE(device->hold_work(10s));
  auto other_thread = std::async(std::launch::async, [&] { device->fill(memory + 8, std::byte{2}, 8, stream); });
  EXPECT_FALSE(std::async(std::launch::async, [&] { return device->hold_work(20ms); }).get());
  device->fill(memory, std::byte{1}, 16, stream);
  device->release_work();
  other_thread.get();

  const EventHandle done = make_event();
  device->record(done, stream);
  EXPECT_TRUE(device->synchronize_within(done, 10s));
  EXPECT_THAT(uses.offsets, testing::ElementsAre(0, 8));
  EXPECT_THAT(read(memory + 8, 8), AllAre(2));
}

TEST_P(Contract, APageKeepsItsBytesWhenItMoves) {
  std::byte* const range = make_range(8);
  const std::vector<Page> pages = make_pages(3);
  device->map(range, pages);
  write(range, page, 1);
  write(range + page, page, 2);
  write(range + 2 * page, page, 3);
  device->unmap(range, 3 * page);

  std::byte* const moved = range + 5 * page;
  device->map(moved, std::array{pages[2], pages[0], pages[1]});
  EXPECT_THAT(read(moved, page), AllAre(3));
  EXPECT_THAT(read(moved + page, page), AllAre(1));
  EXPECT_THAT(read(moved + 2 * page, page), AllAre(2));
  device->unmap(moved, 3 * page);
}

TEST_P(Contract, ALargePageIsTheSameMemoryAtTwoAddresses) {
  std::byte* const range = make_range(8);
  const std::array pages{device->create_page(3 * page), device->create_page(page)};
  device->map(range, pages);
  device->map(range + 4 * page, std::array{pages[1], pages[0]});
  write(range, 3 * page, 1);
  write(range + 4 * page, page, 2);
  EXPECT_THAT(read(range + 5 * page, 3 * page), AllAre(1));
  device->unmap(range + 4 * page, 4 * page);
  EXPECT_THAT(read(range + 3 * page, page), AllAre(2));
  device->unmap(range, 4 * page);
  for (const Page& made : pages) device->destroy_page(made);
}

TEST_P(Contract, OneUnmapTakesPagesThatWereMappedApart) {
  std::byte* const range = make_range(3);
  const std::vector<Page> pages = make_pages(3);
  for (std::size_t i = 0; i < 3; ++i) device->map(range + i * page, std::array{pages[i]});
  device->unmap(range, 3 * page);
  for (std::size_t i = 0; i < 3; ++i) EXPECT_EQ(device->locate(range + i * page), std::nullopt);
}

TEST_P(Contract, UnmappingPartOfOneMapLeavesTheRest) {
  std::byte* const range = make_range(4);
  const std::vector<Page> pages = make_pages(4);
  device->map(range, pages);
  write(range, 4 * page, 5);
  device->unmap(range + page, 2 * page);
  EXPECT_THAT(read(range, page), AllAre(5));
  EXPECT_THAT(read(range + 3 * page, page), AllAre(5));

  device->map(range + page, std::array{pages[2], pages[1]});
  EXPECT_THAT(read(range, 4 * page), AllAre(5));
  device->unmap(range, 4 * page);
}

TEST_P(Contract, OnlyMappedPagesOfARangeAreLocated) {
  std::byte* const range = make_range(3);
  device->map(range + page, make_pages(1));
  EXPECT_EQ(device->locate(range + page - 1), std::nullopt);
  EXPECT_THAT(device->locate(range + page), Optional(FieldsAre(MemoryKind::device, true, false, testing::_)));
  EXPECT_THAT(device->locate(range + 2 * page - 1), Optional(FieldsAre(MemoryKind::device, true, false, testing::_)));
  EXPECT_EQ(device->locate(range + 2 * page), std::nullopt);
  device->unmap(range + page, page);
}

TEST_P(Contract, PageableMemoryIsNotLocated) {
  const std::vector<int> on_heap(100);
  EXPECT_EQ(device->locate(on_heap.data()), std::nullopt);
  EXPECT_EQ(device->locate(&on_heap), std::nullopt);
}

TEST_P(Contract, APageableAllocationIsPageAlignedAndNotLocated) {
  const std::byte* const start = make_memory(MemoryKind::pageable, 1000);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(start) % 4_KiB, 0);
  EXPECT_EQ(device->locate(start), std::nullopt);
}

TEST_P(Contract, AllocationsAreAlignedAndLocated) {
  for (const MemoryKind kind : kinds) {
    const MemoryKind or_else = kind == MemoryKind::write_combined ? MemoryKind::pinned : kind;
    for (const std::size_t bytes : std::array<std::size_t, 3>{1, 1000, 1_MiB + 1}) {
      SCOPED_TRACE(testing::Message{} << bytes << " bytes of " << to_string(kind));
      const std::byte* const start = make_memory(kind, bytes);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(start) % 512, 0);
      EXPECT_THAT(device->locate(start + bytes - 1),
                  Optional(FieldsAre(AnyOf(kind, or_else), true, false, testing::_)));
    }
  }
}

TEST_P(Contract, TheHostAndCopiesReachEveryKindOfHostMemory) {
  const StreamHandle stream = make_stream();
  std::byte* const on_device = make_memory(MemoryKind::device, 64_KiB);
  for (const MemoryKind kind :
       {MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed, MemoryKind::pageable}) {
    SCOPED_TRACE(to_string(kind));
    const std::span source{make_memory(kind, 64_KiB), 64_KiB};
    const std::span target{make_memory(kind, 64_KiB), 64_KiB};
    std::ranges::fill(source, static_cast<std::byte>(kind));
    device->copy(on_device, source.data(), 64_KiB, stream);
    device->copy(target.data(), on_device, 64_KiB, stream);
    device->synchronize(stream);
    EXPECT_THAT(target, AllAre(static_cast<int>(kind)));
  }
}

TEST_P(Contract, FillsAndCopiesTouchOnlyTheirBytes) {
  const StreamHandle stream = make_stream();
  std::byte* const memory = make_memory(MemoryKind::device, 8);
  device->fill(memory, std::byte{'.'}, 8, stream);
  device->fill(memory + 1, std::byte{'x'}, 2, stream);
  device->copy(memory + 5, "ab", 2, stream);
  std::string contents(8, '?');
  device->copy(contents.data(), memory, 8, stream);
  device->synchronize(stream);
  EXPECT_EQ(contents, ".xx..ab.");
}

TEST_P(Contract, StaysUsableAfterRunningOutOfMemory) {
  EXPECT_THROW(device->allocate(MemoryKind::device, 2 * device->info().capacity), OutOfMemory);
  std::byte* const memory = make_memory(MemoryKind::device, 1_KiB);
  write(memory, 1_KiB, 9);
  EXPECT_THAT(read(memory, 1_KiB), AllAre(9));
}

/// The devices whose memory no other process takes.
class PrivateCapacity : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Device, PrivateCapacity, testing::Values("host", "simulator"), device_of);

TEST_P(PrivateCapacity, PagesDeviceAndManagedMemoryShareIt) {
  make_pages(host_capacity / page - 2);
  make_memory(MemoryKind::device, page);
  make_memory(MemoryKind::managed, page);
  EXPECT_EQ(device->free_bytes(), 0);
  EXPECT_THROW(device->create_page(page), OutOfMemory);
  EXPECT_THROW(device->allocate(MemoryKind::device, 1), OutOfMemory);
  EXPECT_THROW(device->allocate(MemoryKind::managed, 1), OutOfMemory);
}

TEST_P(PrivateCapacity, HostMemoryTakesNone) {
  make_memory(MemoryKind::pageable, 2 * host_capacity);
  make_memory(MemoryKind::pinned, 2 * host_capacity);
  make_memory(MemoryKind::write_combined, 2 * host_capacity);
  EXPECT_EQ(device->free_bytes(), host_capacity);
}

TEST_P(PrivateCapacity, ReleasingGivesItBack) {
  device->destroy_page(device->create_page(page));
  for (const MemoryKind kind : kinds) device->free(kind, device->allocate(kind, host_capacity));
  EXPECT_EQ(device->free_bytes(), host_capacity);
}

/// The devices that answer a misuse with an error, where the simulator notes a violation.
class Refusal : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Device, Refusal, testing::Values("host", "cuda"), device_of);

TEST_P(Refusal, AFailedMapChangesNothingAndNamesTheDevice) {
  std::byte* const range = make_range(2);
  const std::vector<Page> pages = make_pages(3);
  device->map(range + page, std::span{pages}.last(1));
  write(range + page, page, 4);

  EXPECT_THAT([&] { device->map(range, std::span{pages}.first(2)); },
              testing::ThrowsMessage<SystemError>(testing::StartsWith(device->info().name)));
  EXPECT_THAT(read(range + page, page), AllAre(4));
  device->map(range, std::span{pages}.first(1));
  device->unmap(range, 2 * page);
}

TEST_P(Refusal, AFailedReleaseIsADiagnostic) {
  std::byte* const memory = make_memory(MemoryKind::device, 1_MiB);
  device->free(MemoryKind::device, memory + 8);
  EXPECT_THAT(diagnostics, testing::ElementsAre(testing::StartsWith(device->info().name)));
  diagnostics.clear();
}

}  // namespace
}  // namespace tidemark::test

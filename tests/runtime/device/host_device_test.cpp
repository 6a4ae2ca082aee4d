#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <thread>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/devices.hpp"

#include "runtime/device/fixture.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<fs::path> page_files() {
  std::vector<fs::path> files;
  for (const fs::directory_entry& descriptor : fs::directory_iterator{"/proc/self/fd"}) {
    if (fs::read_symlink(descriptor).string().starts_with("/memfd:tidemark")) files.push_back(descriptor);
  }
  return files;
}

std::size_t ram_of_pages() {
  std::size_t bytes = 0;
  for (const fs::path& file : page_files()) {
    struct stat status{};
    EXPECT_EQ(stat(file.c_str(), &status), 0);
    bytes += static_cast<std::size_t>(status.st_blocks) * 512;
  }
  return bytes;
}

std::size_t mappings_of_pages() {
  const std::string maps = read_file("/proc/self/maps");
  std::size_t count = 0;
  for (std::size_t at = 0; (at = maps.find("/memfd:tidemark", at)) != std::string::npos; ++at) ++count;
  return count;
}

std::ptrdiff_t thread_count() { return std::distance(fs::directory_iterator{"/proc/self/task"}, {}); }

void touch(std::byte* address) { *static_cast<volatile std::byte*>(address) = std::byte{1}; }

class HostDevice : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Device, HostDevice, testing::Values("host"), device_of);

TEST(HostPages, UntouchedOnesTakeNoRamAndShareOneMapping) {
  const auto device = make_host_device(128_GiB);
  std::byte* const range = device->reserve_range(12_GiB);
  for (std::size_t offset = 0; offset < 12_GiB; offset += 2_MiB) {
    device->map(range + offset, std::array{device->create_page(2_MiB)});
  }
  EXPECT_EQ(ram_of_pages(), 0);
  EXPECT_EQ(mappings_of_pages(), 1);
}

TEST(HostPages, AClosedDeviceFinishesItsWorkAndLeavesNothing) {
  bool has_run = false;
  {
    const auto device = make_host_device(1_GiB);
    std::byte* const range = device->reserve_range(2_MiB);
    device->map(range, std::array{device->create_page(2_MiB)});
    device->fill(range, std::byte{1}, 2_MiB, StreamHandle::process_default);
    device->enqueue([&] { has_run = true; }, StreamHandle::process_default);
  }
  EXPECT_TRUE(has_run);
  EXPECT_EQ(mappings_of_pages(), 0);
  EXPECT_THAT(page_files(), testing::IsEmpty());
}

TEST_P(HostDevice, DestroyingAPageGivesItsRamBack) {
  std::byte* const range = make_range(1);
  const Page handle = device->create_page(page);
  device->map(range, {&handle, 1});
  write(range, page, 1);
  device->unmap(range, page);
  EXPECT_EQ(ram_of_pages(), page);
  device->destroy_page(handle);
  EXPECT_EQ(ram_of_pages(), 0);
}

TEST_P(HostDevice, PagesMadeTogetherAreNeighboursWhateverTheOrderOfDestruction) {
  const std::array old{device->create_page(page), device->create_page(page), device->create_page(page)};
  for (const Page handle : {old[1], old[2], old[0]}) device->destroy_page(handle);
  std::byte* const range = make_range(4);
  device->map(range, make_pages(4));
  EXPECT_EQ(mappings_of_pages(), 1);
  device->unmap(range, 4 * page);
}

TEST_P(HostDevice, UnmappedAddressesFault) {
  std::byte* const range = make_range(2);
  device->map(range, make_pages(1));
  touch(range);
  device->unmap(range, page);
  // A child that is merely forked would fault on mapped pages too.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(touch(range), "");
  EXPECT_DEATH(touch(range + page), "");
}

TEST_P(HostDevice, RefusesWhatIsNotItsOwn) {
  std::byte* const range = make_range(2);
  std::byte* const allocation = make_memory(MemoryKind::device, 2 * page);
  const std::vector<Page> pages = make_pages(2);
  EXPECT_THROW(device->reserve_range(page + 1), SystemError);
  EXPECT_THROW(device->map(range + page, pages), SystemError);
  EXPECT_THROW(device->map(allocation, pages), SystemError);
  EXPECT_THROW(device->map(range, std::array{Page{99, page}}), SystemError);
  EXPECT_THROW(device->unmap(range, page), SystemError);
  EXPECT_THROW(device->is_idle(StreamHandle{99}), SystemError);
  EXPECT_THROW(device->is_done(EventHandle{99}), SystemError);
}

TEST_P(HostDevice, FreeWaitsForQueuedWork) {
  std::byte* const memory = device->allocate(MemoryKind::device, 16_MiB);
  const StreamHandle stream = make_stream();
  device->fill(memory, std::byte{1}, 16_MiB, stream);
  device->free(MemoryKind::device, memory);
  EXPECT_TRUE(device->is_idle(stream));
}

TEST_P(HostDevice, AStreamNeedsAThreadOnlyWhileItHasWork) {
  const EventHandle event = make_event();
  const std::ptrdiff_t before = thread_count();
  int runs = 0;
  for (int i = 0; i < 1000; ++i) {
    const StreamHandle stream = make_stream();
    device->record(event, stream);
    device->enqueue([&] { ++runs; }, stream);
    device->synchronize(stream);
  }
  EXPECT_EQ(runs, 1000);
  EXPECT_LE(thread_count(), before + 1);
}

TEST_P(HostDevice, ADestroyedStreamsHandleIsReused) {
  const StreamHandle old = device->create_stream();
  device->destroy_stream(old);
  EXPECT_EQ(make_stream(), old);
}

TEST_P(HostDevice, CallsAreCountedAsDriverCalls) {
  const CallStats before = stats_of("host.allocate");
  make_memory(MemoryKind::device, 1);
  EXPECT_THROW(device->allocate(MemoryKind::device, host_capacity), OutOfMemory);
  const CallStats after = stats_of("host.allocate");
  EXPECT_EQ(after.kind, CallKind::driver);
  EXPECT_EQ(after.count - before.count, 2);
  EXPECT_EQ(after.errors - before.errors, 1);
}

/// Runs `checks` in a forked child, which must pass them within half a minute.
void in_child(const std::function<void()>& checks) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const auto child = [&] {
    alarm(30);
    checks();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(child(), ExitedWithCode(0), "");
}

TEST_P(HostDevice, AForkedChildInheritsNoMemory) {
  std::byte* const range = make_range(1);
  std::byte* const pinned = make_memory(MemoryKind::pinned, 4_KiB);
  device->map(range, make_pages(1));
  in_child([&] {
    EXPECT_THAT(page_files(), testing::IsEmpty());
    EXPECT_EQ(mappings_of_pages(), 0);
    EXPECT_EQ(madvise(pinned, 4_KiB, MADV_NORMAL), -1);
  });
  device->unmap(range, page);
}

TEST(HostFork, AChildDropsItsParentsBusyDeviceAndOpensItsOwn) {
  auto device = open_device("host");
  std::byte* const memory = device->allocate(MemoryKind::device, 1_MiB);
  const Gate gate{*device, StreamHandle::process_default};
  const std::jthread taking_locks{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) open_device("host")->locate(memory);
  }};
  device->locate(memory);

  for (int round = 0; round < 20; ++round) {
    in_child([&] {
      EXPECT_THAT([&] { device->create_page(2_MiB); }, ThrowsMessage<SystemError>(HasSubstr("forked")));
      device->free(MemoryKind::device, memory);
      device.reset();
      const auto own = open_device("host");
      EXPECT_EQ(own->free_bytes(), own->info().capacity);
      EXPECT_TRUE(own->locate(own->allocate(MemoryKind::pinned, 1)));
    });
  }
}

TEST(HostExit, AStaticOwnerMayLeaveWorkQueued) {
  const auto program = [] {
    static const auto device = open_device("host");
    std::byte* const memory = device->allocate(MemoryKind::device, 16_MiB);
    device->fill(memory, std::byte{1}, 16_MiB, StreamHandle::per_thread);
    device->enqueue([] { std::fputs("finished", stderr); }, StreamHandle::per_thread);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): what is under test
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(program(), ExitedWithCode(0), "finished");
}

}  // namespace
}  // namespace tidemark::test

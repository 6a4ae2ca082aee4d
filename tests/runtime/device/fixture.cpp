#include "runtime/device/fixture.hpp"

#include <chrono>
#include <ranges>
#include <utility>

#include "tidemark/devices.hpp"

#include "runtime/simulator/simulator.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {

using testing::IsEmpty;

Gate::Gate(Device& device, StreamHandle stream) {
  // Abandoning a promise makes its future ready.
  const auto hold = [opened = closed_->get_future().share()] {
    EXPECT_EQ(opened.wait_for(std::chrono::seconds{10}), std::future_status::ready) << "a call waited for the stream";
  };
  device.enqueue(hold, stream);
}

void DeviceTest::SetUp() {
  if (GetParam() == "cuda") {
    TIDEMARK_NEED_GPU();
    device = open_device("cuda:0");
  } else if (GetParam() == "host") {
    device = make_host_device(host_capacity);
  } else {
    device = std::make_shared<Simulator>(Simulator::Options{.capacity = host_capacity});
  }
  page = device->info().page_size;
  outer_handler_ = set_diagnostic_handler([this](std::string_view message) { diagnostics.emplace_back(message); });
  own_stream_ = make_stream();

  // A GPU may wait for all streams when it first loads a kernel, so the one for fills is loaded before any gate closes.
  std::byte* const scratch = device->allocate(MemoryKind::device, 4_KiB);
  write(scratch, 4_KiB, 0);
  device->free(MemoryKind::device, scratch);
}

void DeviceTest::TearDown() {
  if (!device) return;
  const EventHandle everything = make_event();
  device->record_all(everything);
  device->synchronize(everything);
  for (const auto& release : releases_ | std::views::reverse) release();

  set_diagnostic_handler(std::move(outer_handler_));
  EXPECT_THAT(diagnostics, IsEmpty());
  if (const auto* simulator = dynamic_cast<const Simulator*>(device.get())) {
    EXPECT_THAT(simulator->violations(), IsEmpty());
    EXPECT_THAT(simulator->leaks(), IsEmpty());
  }
}

std::shared_ptr<Device> DeviceTest::open_peer() {
  if (auto* const simulator = dynamic_cast<Simulator*>(device.get())) return simulator->make_peer({});
  return GetParam() == "host" ? make_host_device(host_capacity, 1) : device;
}

StreamHandle DeviceTest::make_stream() {
  const StreamHandle stream = device->create_stream();
  releases_.emplace_back([=, this] { device->destroy_stream(stream); });
  return stream;
}

EventHandle DeviceTest::make_event() {
  const EventHandle event = device->create_event();
  releases_.emplace_back([=, this] { device->destroy_event(event); });
  return event;
}

std::byte* DeviceTest::make_memory(MemoryKind kind, std::size_t bytes) {
  std::byte* const start = device->allocate(kind, bytes);
  releases_.emplace_back([=, this] { device->free(kind, start); });
  return start;
}

std::byte* DeviceTest::make_range(std::size_t pages) {
  std::byte* const start = device->reserve_range(pages * page);
  releases_.emplace_back([=, this] { device->release_range(start, pages * page); });
  return start;
}

std::vector<Page> DeviceTest::make_pages(std::size_t count) {
  std::vector<Page> pages(count);
  for (Page& handle : pages) {
    handle = device->create_page(page);
    releases_.emplace_back([handle, this] { device->destroy_page(handle); });
  }
  return pages;
}

void DeviceTest::write(std::byte* start, std::size_t bytes, int value) {
  device->fill(start, static_cast<std::byte>(value), bytes, own_stream_);
  device->synchronize(own_stream_);
}

std::vector<std::byte> DeviceTest::read(const std::byte* start, std::size_t bytes) {
  std::vector<std::byte> contents(bytes);
  device->copy(contents.data(), start, bytes, own_stream_);
  device->synchronize(own_stream_);
  return contents;
}

CallStats stats_of(std::string_view call) {
  const std::vector<CallStats> calls = call_stats();
  const auto found = std::ranges::find(calls, call, &CallStats::name);
  return found == calls.end() ? CallStats{} : *found;
}

INSTANTIATE_TEST_SUITE_P(Device, Contract, testing::Values("host", "simulator", "cuda"), device_of);

}  // namespace tidemark::test

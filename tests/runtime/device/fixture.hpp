#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/call_stats.hpp"
#include "tidemark/device.hpp"
#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::test {

/// Holds up a stream until it is opened or destroyed. If neither happens within ten seconds it fails the test and lets
/// the stream go, so a call that wrongly waits cannot hang. Keep one closed at a time: a GPU may run only one.
class Gate {
 public:
  Gate(Device& device, StreamHandle stream);

  void open() { closed_.reset(); }

 private:
  std::unique_ptr<std::promise<void>> closed_ = std::make_unique<std::promise<void>>();
};

/// Lists the uses of a range while it lives.
class UseLog final : public WorkObserver {
 public:
  UseLog(Device& device, std::span<const std::byte> range) : WorkObserver{range}, device_{device} {
    device.add_observer(*this);
  }
  ~UseLog() override { device_.remove_observer(*this); }

  void note_use(std::size_t offset) noexcept override { offsets.push_back(offset); }

  mutable std::vector<std::size_t> offsets;

 private:
  Device& device_;
};

/// A test on the device that its parameter names: "host", "simulator" or "cuda". What the helpers make is released
/// afterwards. The test fails on any diagnostic, and on any violation or leak in the simulator.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  static constexpr std::size_t host_capacity = 64_MiB;

  void SetUp() override;
  void TearDown() override;

  /// Another device of the same sort. For a GPU it is the same one, since few machines have two.
  std::shared_ptr<Device> open_peer();

  StreamHandle make_stream();
  EventHandle make_event();
  std::byte* make_memory(MemoryKind kind, std::size_t bytes);
  std::byte* make_range(std::size_t pages);
  std::vector<Page> make_pages(std::size_t count);

  /// These two wait until they are done.
  void write(std::byte* start, std::size_t bytes, int value);
  std::vector<std::byte> read(const std::byte* start, std::size_t bytes);

  std::shared_ptr<Device> device;
  std::size_t page = 0;  ///< the page size
  std::vector<std::string> diagnostics;

 private:
  DiagnosticHandler outer_handler_;
  StreamHandle own_stream_{};
  std::vector<std::function<void()>> releases_;
};

/// What every device does.
class Contract : public DeviceTest {};

inline std::string device_of(const testing::TestParamInfo<std::string>& info) { return info.param; }

/// Matches bytes that all have the value.
MATCHER_P(AllAre, value, "") {  // NOLINT(readability-identifier-naming): named like GoogleMock's own
  const auto other = std::ranges::find_if(arg, [&](std::byte byte) { return std::to_integer<int>(byte) != value; });
  if (other == arg.end()) return !arg.empty();
  *result_listener << "where byte " << other - arg.begin() << " is " << std::to_integer<int>(*other);
  return false;
}

/// All zeros for a call not yet made.
CallStats stats_of(std::string_view call);

}  // namespace tidemark::test

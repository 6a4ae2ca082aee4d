#include "e2e/soak/footprint.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>

#include <malloc.h>

#include "tidemark/units.hpp"

#include "e2e/soak/require.hpp"
#include "support/process.hpp"

namespace tidemark::soak {
namespace {

struct Measure {
  const char* name;
  std::size_t Footprint::* value;
  std::size_t slack;  ///< for pools that keep as much as the busiest moment needed
  bool is_size;
};

constexpr std::array measures{
    Measure{"heap", &Footprint::heap_bytes, 6_MiB, true},  // each thread that runs at once has a table of calls
    Measure{"resident", &Footprint::resident_bytes, 32_MiB, true},
    Measure{"device", &Footprint::device_bytes, 512_MiB, true},  // a cuBLAS handle takes 64 MiB
    Measure{"mappings", &Footprint::mappings, 64, false},
    Measure{"threads", &Footprint::threads, 12, false},
    Measure{"descriptors", &Footprint::descriptors, 2, false},
};

constexpr std::size_t memory_measures = 4;

std::size_t entries_in(const char* folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator{folder}, {}));
}

}  // namespace

Footprint Footprint::measure(Device& device) {
  malloc_trim(0);
  const struct mallinfo heap = mallinfo();  // NOLINT(concurrency-mt-unsafe): it locks each arena
  const std::string status = test::read_file("/proc/self/status");
  constexpr std::string_view resident = "VmRSS:";
  return {.heap_bytes = static_cast<std::size_t>(heap.uordblks) + static_cast<std::size_t>(heap.hblkhd),
          .resident_bytes = std::stoul(status.substr(status.find(resident) + resident.size())) * 1_KiB,
          .device_bytes = device.info().capacity - device.free_bytes(),
          .mappings = static_cast<std::size_t>(std::ranges::count(test::read_file("/proc/self/maps"), '\n')),
          .threads = entries_in("/proc/self/task"),
          .descriptors = entries_in("/proc/self/fd")};
}

std::string Footprint::heading() {
  std::string text;
  for (const Measure& measure : measures) text += fmt::format("{:>13}", measure.name);
  return text;
}

std::string Footprint::row() const {
  std::string text;
  for (const Measure& measure : measures) {
    text +=
        fmt::format("{:>13}", measure.is_size ? format_size(this->*measure.value) : format_count(this->*measure.value));
  }
  return text;
}

void require_flat(std::span<const Footprint> rounds) {
  // A sanitizer's own memory grows.
  const bool sanitized = rounds.back().heap_bytes == 0;
  for (const Measure& measure : std::span{measures}.subspan(sanitized ? memory_measures : 0)) {
    const std::size_t early = std::ranges::max(rounds.first(rounds.size() / 2), {}, measure.value).*measure.value;
    const std::size_t last = rounds.back().*measure.value;
    require(last <= early + measure.slack, "{} has grown from {} to {}", quote(measure.name), format_count(early),
            format_count(last));
  }
}

}  // namespace tidemark::soak

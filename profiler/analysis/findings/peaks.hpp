#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/history.hpp"

namespace tidemark::command {

/// The most device memory that was live at once on one device, in all of its heaps together.
struct DevicePeak {
  std::string device;
  std::vector<recording::HeapId> heaps;
  /// Since the program began. It is more than `recorded` if the history lacks that moment.
  std::uint64_t bytes = 0;
  recording::History::Peak recorded;
};

/// For each device that has had any, the highest first. `model` is the history's latest.
std::vector<DevicePeak> device_peaks(const recording::History& history, const recording::HeapModel& model);

}  // namespace tidemark::command

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidemark/recording/history.hpp"
#include "tidemark/recording/summary.hpp"

// Part of tidemark::reading.
namespace tidemark::recording {

/// The most device memory that was live at once on one device, in all of its heaps together.
struct DevicePeak {
  std::string device;
  std::vector<HeapId> heaps;
  /// Since the program began. It is more than `recorded` if the history lacks that moment.
  std::uint64_t bytes = 0;
  History::Peak recorded;
};

/// For each device that has had any, the highest first. `model` is the history's latest.
std::vector<DevicePeak> device_peaks(const History& history, const HeapModel& model);

/// The memory that was allocated directly in one of a model's modules, or that belongs to it.
struct ModuleShare {
  std::string module;
  std::uint64_t bytes = 0;
  CategoryBytes categories{};
};

/// The most bytes first.
std::vector<ModuleShare> module_shares(const HeapModel& model, std::span<const HeapId> heaps);

/// From 1. Nothing after the last step that `latest` has seen end.
std::optional<std::uint64_t> step_in_progress(const HeapModel& then, const HeapModel& latest);

/// A peak, and who held the memory.
struct OwnedPeak : DevicePeak {
  std::vector<Owner> owners;  ///< at the highest moment that was recorded
  /// The most that its heaps can have held together before the recording's start. 0 for a lone heap, whose own counter
  /// covers that time.
  std::uint64_t earlier_bound = 0;

  // The rest is of the highest moment that was recorded too.
  std::optional<std::uint64_t> step;  ///< the one in progress, from 1; nothing outside the program's steps
  CategoryBytes categories{};
  CategoryBytes leaked{};            ///< the part of each category that has leaked
  std::vector<ModuleShare> modules;  ///< the most bytes first
};

/// `device_peaks` with their owners, which takes the rebuilding of each peak's moment.
std::vector<OwnedPeak> owned_peaks(const History& history, const Summary& summary);

}  // namespace tidemark::recording

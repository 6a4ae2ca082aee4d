#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/figures.hpp"
#include "tidemark/recording/heap_model.hpp"

// How a device's memory is divided among heaps and libraries. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// "cuda:0 device", "cuda:0 pinned"; with a number as well if several heaps would have that name. Beside an
/// allocator's, the driver's is "cuda:0 device (libraries)". A framework's cache is "cuda:0 device (PyTorch)".
std::string heap_name(const HeapModel& model, HeapId heap);
/// The device heap that has had the most requested, or failing that any. 0 if there is none.
HeapId main_heap(const HeapModel& model);

/// From a device's total down to the bytes requested. A figure that could not be had is empty.
struct DeviceMemory {
  std::uint64_t resident() const noexcept { return off_device.resident(bytes); }

  std::string device;
  std::string model;
  std::optional<std::uint64_t> total;
  std::optional<std::uint64_t> free;
  std::optional<std::uint64_t> others;  ///< other processes and libraries: total − free − resident − unattributed
  /// What the driver counts against this process beyond `resident`. Only a watch at the driver looks for it.
  std::optional<std::uint64_t> unattributed;
  bool is_watched_at_driver = false;
  Ledger bytes;  ///< of its device heaps
  OffDevice off_device;
  std::vector<HeapId> heaps;  ///< of every kind, that have ever had memory
};
std::vector<DeviceMemory> device_memory(const HeapModel& model);

/// `library_readings`, brought up to date with the live blocks. Device memory comes first, and then the highest peak.
std::vector<LibraryFigures> libraries(const HeapModel& model);

}  // namespace tidemark::recording

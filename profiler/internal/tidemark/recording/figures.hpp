#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/recording/heap_model.hpp"

// A recording stores its metrics as Prometheus series. These functions and those of kernel_figures.hpp parse them into
// typed figures, so that no analysis needs a metric's name or labels. A reading that is NaN, negative or absurdly large
// counts as missing. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// Summed over all devices.
struct ProcessFigures {
  std::uint64_t ooms = 0;
  std::uint64_t spilled_bytes = 0;
  std::uint64_t moved_to_host = 0;  ///< all that overflow and offloading have ever moved to the host
  /// Whether the driver's calls stopped being seen before the end. A block that seems live may then have been freed.
  bool ledger_stopped = false;
};
ProcessFigures process_figures(const HeapModel& model);

/// What the driver last said of a device. A figure that could not be had is empty.
struct DeviceFigures {
  std::string device;
  std::string model;
  std::optional<std::uint64_t> capacity;
  std::optional<std::uint64_t> others;  ///< in use outside this process's heaps, including `unattributed`
  std::optional<std::uint64_t> unattributed;
  bool is_watched_at_driver = false;
};
/// In order of name.
std::vector<DeviceFigures> device_readings(const HeapModel& model);

struct LibraryFigures {
  std::string library;
  std::string device;
  std::string kind;
  std::uint64_t reserved = 0;
  std::uint64_t peak = 0;
  std::uint64_t allocations = 0;
};
/// As of the last reading, which may be a fraction of a second older than the model's blocks.
std::vector<LibraryFigures> library_readings(const HeapModel& model);

struct CopyFigures {
  std::string device;
  std::string direction;
  std::string kind;  ///< of the memory on the host
  std::string size;
  std::uint64_t copies = 0;
  std::uint64_t bytes = 0;
};
/// The most bytes first.
std::vector<CopyFigures> driver_copies(const HeapModel& model);

struct CacheFigures {
  std::string device;
  CacheStats counts;
  SeriesId hits{};
  SeriesId misses{};
};
/// Those that have been asked for anything, by device and name.
std::vector<CacheFigures> caches(const HeapModel& model);

/// The device side or the host side of a workspace.
struct WorkspaceFigures {
  std::string name;
  std::string device;
  std::string side;
  std::optional<std::uint64_t> size;
  std::optional<std::uint64_t> used;
  std::optional<std::uint64_t> peak;
  std::optional<std::uint64_t> overflow;
  std::optional<std::uint64_t> cycles;
};
/// By device, name and side.
std::vector<WorkspaceFigures> workspaces(const HeapModel& model);

struct CallFigures {
  CallStats host;
  std::optional<CallStats> device;  ///< for an op that was timed there; it has no maximum or deviation

  /// Only some of an op's calls are timed on the device, so this is their mean times all its calls. 0 with no `device`.
  CallStats::Seconds estimated_device_total() const;
};
/// The most host time first.
std::vector<CallFigures> calls(const HeapModel& model);
/// Estimated within a bucket of the histogram. `fraction` is from 0 to 1. Nothing if no call was timed.
std::optional<CallStats::Seconds> percentile(const CallStats& call, double fraction);

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compute/colour_role.hpp"
#include "compute/format.hpp"

namespace tidemark::viewer {

/// One device, from its total down to the bytes requested.
struct DeviceBreakdown {
  struct Heap {
    std::string name;
    recording::HeapFigures figures;
    bool is_nested = false;  ///< whether it is a framework's cache, which follows the heap that it has its memory from
    // Of a cache.
    std::optional<double> hit_rate;
    std::optional<double> fragmentation;  ///< the share of its cached bytes that lie outside its largest hole
  };

  struct Library {
    std::string name;
    std::string kind;
    std::optional<std::uint64_t> reserved;
    std::optional<std::uint64_t> peak;
  };

  std::string name;
  std::string model;
  std::optional<std::uint64_t> total;
  std::vector<Portion> parts;  ///< of the total, as far as they are known
  Ledger bytes;
  recording::OffDevice off_device;
  std::vector<Portion> categories;  ///< of what is requested; none unless the program has categories
  std::vector<Heap> heaps;
  std::vector<Library> libraries;  ///< and last what is unattributed; none unless the driver was watched
};

/// A device's model and total are taken from `latest`, since the first moments of a run come before any reading.
std::vector<DeviceBreakdown> device_breakdowns(const HeapModel& model, const HeapModel& latest);

/// Those that have any bytes, the most first.
std::vector<Portion> portions_of(const CategoryBytes& bytes);
/// The four states of reserved memory.
std::vector<Portion> portions_of(const Ledger& bytes);
/// Those that have any bytes.
std::vector<Portion> portions_of(const recording::OffDevice& bytes);

/// Each second, in the whole process.
struct Rates {
  double window = 0;  ///< the seconds that they were measured over; with 0 they are not known
  double allocations = 0;
  double frees = 0;
  double uploaded = 0;  ///< bytes
  double downloaded = 0;
  double ops = 0;
};

/// Over the second before `now`, or as much of it as the history has. `model` is the state then.
Rates rates_before(const History& history, const HeapModel& model, Time now);

}  // namespace tidemark::viewer

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/findings.hpp"
#include "tidemark/recording/history.hpp"

// What there is to say of a program that was watched at the driver. Part of tidemark::reading.
namespace tidemark::recording {

struct LibraryFigures {
  std::string library;
  std::string device;
  std::string kind;
  std::uint64_t reserved = 0;
  std::uint64_t peak = 0;
  std::uint64_t allocations = 0;
};
/// Device memory comes first, and then the highest peak.
std::vector<LibraryFigures> libraries(const HeapModel& model);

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

struct PageableFinding {
  Site site;
  std::string device;
  std::uint64_t copies = 0;
  std::uint64_t repeated = 0;  ///< those of them that came in a loop; loading a model has none
};
/// The most repeated first, and then the most copies.
std::vector<PageableFinding> pageable_findings(const HeapModel& model);

/// When a program that has ended last did anything that was recorded, before the time that it took to exit.
Time end_of_work(const History& history, const HeapModel& latest);

/// Programs leave much to the driver as they exit, a framework's whole cache for one, and that is no leak.
struct Leftovers {
  /// Those whose blocks kept coming at a steady pace until the end of the work, the most bytes first.
  std::vector<Owner> leaked;
  std::vector<Owner> held;
};
/// The owners of a heap at the program's end. In an allocator's heap they have all leaked, except in Python.
Leftovers leftovers(const HeapModel& model, HeapId heap, Time end_of_work);

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/findings.hpp"

// What there is to say of a program that was watched at the driver. Part of tidemark::reading.
namespace tidemark::recording {

/// Whether the ledger stopped seeing the driver's calls before the end. A block that it has may then have been freed.
bool ledger_stopped(const HeapModel& model);
/// What the tools say then.
inline constexpr const char* ledger_stopped_text =
    "the ledger stopped early, so its figures end there and leaks are unknown";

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

struct PageableCopies {
  Site site;
  std::string device;
  std::uint64_t copies = 0;
  std::uint64_t repeated = 0;  ///< those of them that came in a loop; loading a model has none
};
/// The most repeated first, and then the most copies.
std::vector<PageableCopies> pageable_copies(const HeapModel& model);

}  // namespace tidemark::recording

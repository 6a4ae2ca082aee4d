#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/history.hpp"
#include "tidemark/recording/owners.hpp"

// Which memory keeps growing across repeated work. docs/leaks.md has the rules. Part of tidemark::reading.
// Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// Growth of less than this costs next to nothing, like a list of losses, and is not reported.
inline constexpr std::uint64_t min_leak_bytes = std::uint64_t{1} << 20;

/// The memory that one cause keeps adding, at one or more lines.
struct SteadyGrowth {
  /// "+250 MiB in each of 40 steps"
  std::string rate() const;

  HeapId heap{};
  Owner owner;                    ///< the site of the most bytes, with the bytes and blocks that all have added
  std::vector<Owner> parts;       ///< each site's share, the most first
  std::vector<OriginId> origins;  ///< all that are part of it
  Interval when;
  std::uint64_t repetitions = 0;
  bool is_in_steps =
      false;                ///< whether the repetitions are the program's steps, or else the largest path's allocations
  bool is_sampled = false;  ///< whether those allocations only stand for samples of a total
  bool is_released = false;  ///< whether it was freed before the program's exit began
  std::optional<Holder> holder;
  /// Why the recording cannot tell whether this is a leak. Empty if it is one.
  std::string doubt;
};

/// The most bytes first. `model` is the history's latest. It takes time in proportion to the call paths.
std::vector<SteadyGrowth> steady_growth(const History& history, const HeapModel& model);

/// The program's object that keeps the most of an owner's blocks alive, from a search on that occasion or else on any.
std::optional<Holder> holder_of(const HeapModel& model, OriginId owner, HoldersFound::Occasion occasion);
/// "__main__.history, a list of 40"
std::string describe(const Holder& holder);

}  // namespace tidemark::recording

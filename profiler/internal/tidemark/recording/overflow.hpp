#pragma once

#include <cstdint>
#include <vector>

#include "tidemark/recording/heap_model.hpp"
#include "tidemark/recording/site.hpp"

// Memory that left a device for lack of room, whether in pages or as a framework's copies. Sleep is no part of it.
// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// One site's part in the moves of a whole recording.
struct MoveTotals {
  Site site;
  std::uint64_t moves = 0;  ///< to the host. A block that goes there twice counts twice
  std::uint64_t bytes = 0;  ///< of those
  Time stalled{};           ///< by those, and by the moves back
};

struct Overflow {
  HeapId heap{};
  std::uint64_t peak = 0;  ///< the most that was on the host at once
  std::uint64_t moves = 0;
  std::uint64_t to_host = 0;
  std::uint64_t to_device = 0;
  Time stalled{};
  bool has_used_host_pages = false;  ///< as opposed to only copies, on which no kernel runs
  // The most bytes first.
  std::vector<MoveTotals> owners;  ///< whose memory moved
  std::vector<MoveTotals> causes;  ///< whose requests found no room
};

/// For each heap that has overflowed, the highest peak first.
std::vector<Overflow> overflows(const HeapModel& model);

/// Tells the pinned blocks in which an allocator keeps what is asleep or offloaded from the program's own.
class HostCopies {
 public:
  /// The model must outlive this.
  explicit HostCopies(const HeapModel& model);

  bool includes(HeapId heap, OriginId origin) const;

 private:
  const HeapModel& model_;
  // Until one of these is set, the label can only be the program's.
  bool has_slept_ = false;
  bool has_offloaded_ = false;
};

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/history.hpp"
#include "tidemark/recording/owners.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// The OOMs of one site in one heap, and the heap as it was at the first of them.
struct OomSite {
  enum class Cause : std::uint8_t {
    unknown,        ///< that moment is not in the recording, or was not looked at
    fragmentation,  ///< an eighth or more of the cache was free, which was enough, but not in one piece
    neighbours,     ///< other heaps or processes held more than the heap did, and more than the request
    request,        ///< the request is larger than all that was live
    live_memory,
  };

  /// What else held a large part of the device.
  struct Neighbour {
    HeapId heap{};  ///< none for all that lies outside this process's heaps
    std::uint64_t bytes = 0;
  };

  Site site;
  OomEvent first;
  std::uint64_t count = 0;
  Cause cause{};
  Ledger bytes;
  OffDevice off_device;
  std::vector<Owner> owners;     ///< the few largest
  std::optional<Holder> holder;  ///< of the largest
  /// The largest first. There are none if the device had room for the request, or would have had none without them.
  std::vector<Neighbour> neighbours;
};

/// The largest request first. It rebuilds the moments of the first few.
std::vector<OomSite> oom_sites(const History& history, const HeapModel& model);

}  // namespace tidemark::recording

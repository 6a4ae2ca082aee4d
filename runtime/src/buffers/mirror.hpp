#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ordering/lanes.hpp"

namespace tidemark::detail {

/// One side of a buffer: its memory, and the queued work that may still use it.
///
/// Whoever is noted here has been ordered after everything that it conflicts with. So a writer replaces all that came
/// before, and whoever follows a reader, or is one, need not wait for the writer too. The host leaves no note, as it
/// is done when its access closes.
struct Mirror {
  std::byte* data = nullptr;
  Stamp writer;
  std::vector<Stamp> readers;  ///< one for each lane
  std::uint64_t last_read = 0;
  std::uint64_t last_write = 0;

  /// What an access on `lane`, or by the host if that is null, must follow. It allocates only if there is anything.
  std::vector<Stamp> hazards(const Lanes& lanes, const Lane* lane, bool writes) const {
    // The lane of bare streams is many streams, so it is not in order with itself.
    const LaneId own = lane != nullptr && lane->kind() == Lane::Kind::stream ? lane->id() : no_lane;
    std::vector<Stamp> found;
    const auto add = [&](Stamp use) {
      if (use.lane != own && !lanes.passed(use)) found.push_back(use);
    };
    if (writes && !readers.empty()) {
      std::ranges::for_each(readers, add);
    } else if (std::ranges::find(readers, own, &Stamp::lane) == readers.end()) {
      add(writer);
    }
    return found;
  }

  /// Whether the last word on it is that stream's alone, so that the stream has no hazards.
  bool is_left_to(const Lane& lane) const {
    const LaneId last = readers.empty() ? writer.lane : readers.front().lane;
    return last == lane.id() && readers.size() <= 1 && lane.kind() == Lane::Kind::stream;
  }

  std::vector<Stamp> unfinished(const Lanes& lanes) const { return hazards(lanes, nullptr, true); }

  void read_by(Stamp use) {
    const auto earlier = std::ranges::find(readers, use.lane, &Stamp::lane);
    if (earlier != readers.end()) {
      earlier->epoch = std::max(earlier->epoch, use.epoch);
    } else {
      readers.push_back(use);
    }
  }

  void written_by(Stamp use) {
    writer = use;
    readers.clear();
  }
};

}  // namespace tidemark::detail

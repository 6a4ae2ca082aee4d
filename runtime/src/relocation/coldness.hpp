#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/residency.hpp"

#include "relocation/extents.hpp"
#include "relocation/use_counter.hpp"

namespace tidemark::detail {

/// Judges which of a pool's memory would cost least on the host, from advice, use, category and age. Its owner's lock
/// guards it.
class Coldness {
 public:
  Coldness(Device& device, std::span<const std::byte> range) : uses_{device, range} {}

  void advise_all(std::string_view name, Advice advice) { advice_.insert_or_assign(std::string{name}, advice); }

  /// A moment to ask `is_idle_since` about.
  std::uint64_t now() const { return uses_.now(); }
  /// Whether no work has used any of its blocks since then, or they are all advised cold. Never for a hot one, or for
  /// a graph's scratch memory.
  bool is_idle_since(const PageExtent& extent, std::uint64_t moment) const;
  /// Called before each overflow. If blocks have died on the host since the last, they were a loop's temporaries, which
  /// would have to be moved again in every turn. So from now on a block must be older before it is chosen.
  void learn_from_deaths(const LockedPool& pool);
  /// Puts the coldest first.
  void sort(const LockedPool& pool, std::vector<PageExtent>& extents) const;

 private:
  Advice advice_for(const AllocationInfo& block) const;

  UseCounter uses_;
  double youth_ = 0.25;  // a block is young until this many times the limit has been allocated after it
  std::uint64_t dropped_host_pages_ = 0;
  std::map<std::string, Advice, std::less<>> advice_;
};

}  // namespace tidemark::detail

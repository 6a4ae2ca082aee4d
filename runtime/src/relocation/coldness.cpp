#include "relocation/coldness.hpp"

#include <algorithm>
#include <bit>
#include <compare>
#include <utility>

#include "tidemark/units.hpp"

#include "relocation/block_names.hpp"

namespace tidemark::detail {
namespace {

/// In limits; no temporary of a training step lives as long.
constexpr double longest_youth = 8;

/// Lower is colder. Each member decides only between equals in those before it.
struct Warmth {
  int advice = -2;
  bool is_young = false;   ///< its work is still to come, so its count of uses says nothing
  int heat = 0;            ///< in powers of two
  bool has_holes = false;  ///< which may be given to any block
  int category = 0;
  std::int64_t recency = 0;

  auto operator<=>(const Warmth&) const = default;
};

int rank_of(Advice advice) {
  return static_cast<int>(advice == Advice::hot) - static_cast<int>(advice == Advice::cold);
}

/// An optimizer streams through its state once a step. Matrix products read their operands many times over.
int rank_of(Category category) {
  if (category == Category::optimizer) return 0;
  if (category == Category::other) return 1;
  return category == Category::gradients ? 2 : 3;
}

}  // namespace

Advice Coldness::advice_for(const AllocationInfo& block) const {
  if (block.marks.advice != Advice::none) return block.marks.advice;
  Advice found = Advice::none;
  for (const auto& [name, advice] : advice_) {
    if (advice != Advice::none && found != Advice::hot && has_name(block, name)) found = advice;
  }
  return found;
}

bool Coldness::is_idle_since(const PageExtent& extent, std::uint64_t moment) const {
  if (extent.blocks.empty()) return !extent.is_for_graphs;
  return std::ranges::all_of(extent.blocks, [&](const PageExtent::Occupant& block) {
    const Advice advice = advice_for(block.info);
    return advice == Advice::cold || (advice == Advice::none && uses_.usage_of(block.addresses).last <= moment);
  });
}

void Coldness::learn_from_deaths(const LockedPool& pool) {
  const std::uint64_t dropped = pool.pages().dropped_host_pages();
  if (std::exchange(dropped_host_pages_, dropped) != dropped) youth_ = std::min(2 * youth_, longest_youth);
}

void Coldness::sort(const LockedPool& pool, std::vector<PageExtent>& extents) const {
  const std::uint32_t clock = pool.state().counters(Zone::large).clock();
  const auto youth = static_cast<std::size_t>(youth_ * static_cast<double>(pool.policy().limit));
  const auto warmth_of = [&](const PageExtent& extent, const PageExtent::Occupant& block) {
    const bool has_age = extent.zone != Zone::small;
    const std::uint32_t age = has_age ? clock - block.info.birth : 0;
    const int advice = rank_of(advice_for(block.info));
    if (has_age && age * 1_MiB < youth)
      return Warmth{.advice = advice, .is_young = true, .recency = -std::int64_t{age}};
    return Warmth{.advice = advice,
                  .heat = static_cast<int>(std::bit_width(uses_.usage_of(block.addresses).heat)),
                  .has_holes = extent.has_holes,
                  .category = rank_of(category_of(block.info)),
                  .recency = -std::int64_t{age}};
  };

  std::multimap<Warmth, PageExtent> sorted;
  for (PageExtent& extent : extents) {
    Warmth warmest;
    for (const PageExtent::Occupant& block : extent.blocks) warmest = std::max(warmest, warmth_of(extent, block));
    sorted.emplace(warmest, std::move(extent));
  }
  extents.clear();
  for (auto& [warmth, extent] : sorted) extents.push_back(std::move(extent));
}

}  // namespace tidemark::detail

#include "tidemark/recording/overflow.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "analysis/reader/numbers.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

bool is_outbound(const Moved& moved) {
  return moved.kind == Moved::Kind::overflow || moved.kind == Moved::Kind::offload;
}

void add_stall(Time& sum, const Moved& moved) { sum = std::min(sum + moved.stalled, max_time); }

/// A site that only had memory brought back, or none at all, is left out.
std::vector<MoveTotals> moves_by_site(const HeapModel& model, const std::vector<Moved>& moves,
                                      OriginId Moved::* whose) {
  std::map<Site, MoveTotals> by_site;
  for (const Moved& moved : moves) {
    MoveTotals& totals = by_site[site_of(model, moved.*whose)];
    add_stall(totals.stalled, moved);
    if (!is_outbound(moved)) continue;
    add_to(totals.moves, moved.count);
    add_to(totals.bytes, moved.bytes);
  }
  std::vector<MoveTotals> rows;
  for (const auto& [site, totals] : by_site) {
    if (totals.bytes > 0) rows.emplace_back(totals).site = site;
  }
  std::ranges::stable_sort(rows, std::greater{}, &MoveTotals::bytes);
  return rows;
}

Overflow overflow_of(const HeapModel& model, const HeapFigures& figures, const std::vector<Moved>& moves) {
  Overflow overflow{.heap = figures.heap.id,
                    .peak = figures.peak_overflow,
                    .has_used_host_pages = figures.off_device.overflowed > 0,
                    .owners = moves_by_site(model, moves, &Moved::owner),
                    .causes = moves_by_site(model, moves, &Moved::cause)};
  // A lowered limit or a framework's forecast moves memory with no request.
  std::erase_if(overflow.causes, [](const MoveTotals& cause) { return cause.site == Site{}; });
  for (const Moved& moved : moves) {
    add_stall(overflow.stalled, moved);
    add_to(is_outbound(moved) ? overflow.to_host : overflow.to_device, moved.bytes);
    if (is_outbound(moved)) add_to(overflow.moves, moved.count);
    if (moved.kind == Moved::Kind::overflow) overflow.has_used_host_pages = true;
  }
  return overflow;
}

}  // namespace

std::vector<Overflow> overflows(const HeapModel& model) {
  std::map<HeapId, std::vector<Moved>> by_heap;
  for (const Moved& moved : model.moves()) {
    if (moved.kind != Moved::Kind::sleep && moved.kind != Moved::Kind::wake) by_heap[moved.heap].push_back(moved);
  }
  std::vector<Overflow> found;
  for (const HeapFigures& figures : model.heaps()) {
    if (figures.peak_overflow > 0) found.push_back(overflow_of(model, figures, by_heap[figures.heap.id]));
  }
  std::ranges::stable_sort(found, std::greater{}, &Overflow::peak);
  return found;
}

HostCopies::HostCopies(const HeapModel& model) : model_{model} {
  for (const HeapFigures& figures : model.heaps()) {
    if (figures.off_device.asleep > 0) has_slept_ = true;
    if (figures.peak_overflow > 0) has_offloaded_ = true;
  }
  if (std::ranges::count(model.moves(), Moved::Kind::sleep, &Moved::kind) > 0) has_slept_ = true;
}

bool HostCopies::includes(HeapId heap, OriginId origin) const {
  if (model_.heaps()[index_of(heap)].heap.kind != MemoryKind::pinned) return false;
  const std::string_view label = model_.text(model_.origin(origin).label);
  return (has_slept_ && label == events::asleep_label) || (has_offloaded_ && label == events::offloaded_label);
}

}  // namespace tidemark::recording

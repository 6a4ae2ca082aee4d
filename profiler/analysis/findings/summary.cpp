#include "tidemark/recording/summary.hpp"

#include <algorithm>
#include <map>

#include "analysis/findings/leak_rules.hpp"
#include "analysis/findings/site_families.hpp"
#include "analysis/reader/numbers.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {

Summary::Summary(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status)
    : status{std::move(source_status)},
      end{std::move(latest)},
      extent{history.extent()},
      events{history.event_count()},
      ooms{oom_count(*end)},
      spilled_bytes{process_figures(*end).spilled_bytes},
      moved_to_host{process_figures(*end).moved_to_host},
      parameter_bytes{history.peak_parameter_bytes()},
      ledger_stopped{process_figures(*end).ledger_stopped},
      oom_sites{recording::oom_sites(history, *end)},
      overflows{recording::overflows(*end)},
      devices{device_memory(*end)},
      libraries{recording::libraries(*end)},
      copies{driver_copies(*end)},
      pageable_copies{recording::pageable_copies(*end)},
      pointer_checks{recording::pointer_checks(*end)},
      bounces{bounce_totals(*end)},
      caches{recording::caches(*end)},
      calls{recording::calls(*end)},
      kernels{kernel_figures(*end)} {
  add_growth(history);
  const HostCopies host_copies{*end};
  for (const HeapFigures& figures : end->heaps()) {
    if (figures.allocations > 0 || figures.peak_requested > 0 || figures.peak_reserved > 0) heaps.push_back(figures);
    add_to(unmatched_events, figures.unmatched);
    if (figures.heap.kind == MemoryKind::device) {
      add_to(allocations, figures.allocations);
      add_to(frees, figures.frees);
    }
    if (figures.live_blocks > 0 && !is_unknown(figures.heap.id)) add_leftovers(figures, host_copies);
  }
  for (const Leftover& leak : leaks) {
    const bool is_on_device = end->heaps()[index_of(leak.heap)].heap.kind == MemoryKind::device;
    add_to(is_on_device ? leaked_bytes : leaked_host_bytes, static_cast<std::uint64_t>(leak.owner.bytes));
  }
  for (std::vector<Leftover>* list : {&leaks, &held}) {
    std::ranges::stable_sort(*list, std::greater{}, [](const Leftover& left) { return left.owner.bytes; });
  }
}

bool Summary::is_unknown(HeapId heap) const {
  return reaches_end() && ledger_stopped && end->heaps()[index_of(heap)].heap.from_driver;
}

void Summary::add_growth(const History& history) {
  for (SteadyGrowth& growth : steady_growth(history, *end)) {
    if (is_unknown(growth.heap)) continue;
    std::vector<Leftover>& list = !growth.doubt.empty() ? unclear : reaches_end() ? leaks : growing;
    list.push_back({growth.heap, heap_name(*end, growth.heap), growth.owner, std::move(growth)});
  }
}

void Summary::subtract_leaks(std::vector<Owner>& live, const HeapFigures& figures) {
  std::map<OriginId, Leftover*> leak_of_origin;
  for (Leftover& leak : leaks) {
    if (!leak.growth || leak.heap != figures.heap.id) continue;
    for (const OriginId origin : leak.growth->origins) leak_of_origin[origin] = &leak;
  }
  std::map<const Leftover*, Owner> subtracted;
  for (Owner& owner : live) {
    const auto found = leak_of_origin.find(owner.origin);
    if (found == leak_of_origin.end()) continue;
    Leftover& leak = *found->second;
    Owner& taken = subtracted[&leak];
    for (const auto figure : {&Owner::bytes, &Owner::blocks}) {
      const std::int64_t share = std::min(owner.*figure, leak.owner.*figure - taken.*figure);
      owner.*figure -= share;
      taken.*figure += share;
    }
    leak.is_never_freed = !figures.heap.held_at_exit && taken.bytes == leak.owner.bytes;
  }
  std::erase_if(live, [](const Owner& owner) { return owner.bytes == 0 && owner.blocks == 0; });
}

void Summary::add_leftovers(const HeapFigures& figures, const HostCopies& host_copies) {
  const HeapId heap = figures.heap.id;
  std::vector<Owner> live = owners(*end, heap);
  // The device blocks that they stand in for are judged.
  std::erase_if(live, [&](const Owner& owner) { return host_copies.includes(heap, owner.origin); });
  subtract_leaks(live, figures);
  const bool is_held = reaches_end() && figures.heap.held_at_exit;
  const bool is_never_freed = reaches_end() && !is_held;
  if (is_never_freed) live = SiteFamilies{live}.merge(live);

  const std::string name = heap_name(*end, heap);
  for (Owner& owner : live) {
    const auto bytes = static_cast<std::uint64_t>(owner.bytes);
    if (is_unwatched_reserve(*end, heap, owner.origin)) add_to(unwatched_bytes, bytes);
    if (is_held) add_to(held_bytes, bytes);
    (is_held ? held : leaks).push_back({heap, name, std::move(owner), std::nullopt, is_never_freed});
  }
}

std::uint64_t oom_count(const HeapModel& model) {
  return std::max<std::uint64_t>(process_figures(model).ooms, model.oom_events().size());
}

}  // namespace tidemark::recording

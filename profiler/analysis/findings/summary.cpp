#include "tidemark/recording/summary.hpp"

#include <algorithm>

#include "tidemark/recording/leftovers.hpp"

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {

Summary::Summary(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status)
    : status{std::move(source_status)},
      end{std::move(latest)},
      extent{history.extent()},
      events{history.event_count()},
      ooms{oom_count(*end)},
      spilled_bytes{process_figures(*end).spilled_bytes},
      ledger_stopped{process_figures(*end).ledger_stopped},
      devices{device_memory(*end)},
      libraries{recording::libraries(*end)},
      copies{driver_copies(*end)},
      pageable_copies{recording::pageable_copies(*end)},
      pointer_checks{recording::pointer_checks(*end)},
      bounces{bounce_totals(*end)},
      caches{recording::caches(*end)},
      calls{recording::calls(*end)},
      kernels{kernel_figures(*end)} {
  const Time last_work = reaches_end() ? end_of_work(history, *end) : end->time();
  for (const HeapFigures& figures : end->heaps()) {
    if (figures.allocations > 0 || figures.peak_requested > 0 || figures.peak_reserved > 0) heaps.push_back(figures);
    add_to(unmatched_events, figures.unmatched);
    const bool is_on_device = figures.heap.kind == MemoryKind::device;
    if (is_on_device) {
      add_to(allocations, figures.allocations);
      add_to(frees, figures.frees);
    }
    if (figures.live_blocks > 0) add_leftovers(figures.heap.id, is_on_device, last_work);
  }
  for (std::vector<Leftover>* list : {&leaks, &held}) {
    std::ranges::stable_sort(*list, std::greater{}, [](const Leftover& left) { return left.owner.bytes; });
  }
}

void Summary::add_leftovers(HeapId heap, bool is_on_device, Time end_of_work) {
  const std::string name = heap_name(*end, heap);
  Leftovers left = reaches_end() ? leftovers(*end, heap, end_of_work) : Leftovers{owners(*end, heap)};
  for (Owner& owner : left.held) {
    add_to(held_bytes, static_cast<std::uint64_t>(owner.bytes));
    held.push_back({heap, name, std::move(owner)});
  }
  for (Owner& owner : left.leaked) {
    add_to(is_on_device ? leaked_bytes : leaked_host_bytes, static_cast<std::uint64_t>(owner.bytes));
    leaks.push_back({heap, name, std::move(owner)});
  }
}

std::uint64_t oom_count(const HeapModel& model) {
  return std::max<std::uint64_t>(process_figures(model).ooms, model.oom_events().size());
}

}  // namespace tidemark::recording

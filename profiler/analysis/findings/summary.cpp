#include "analysis/findings/summary.hpp"

#include <algorithm>

#include "tidemark/error.hpp"
#include "tidemark/recording/leftovers.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/numbers.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

std::uint64_t sum_of_peaks(const HeapModel& model, const std::vector<HeapId>& heaps) {
  std::uint64_t sum = 0;
  for (const HeapFigures& figures : model.heaps()) {
    if (std::ranges::count(heaps, figures.heap.id) != 0) add_to(sum, figures.peak_requested);
  }
  return sum;
}

}  // namespace

Summary::Summary(std::string_view target, std::size_t max_bytes) {
  const Source source{target, max_bytes};
  source.wait_until_ready();
  const History& history = source.history();
  name = source.name();
  // The status comes first: if it says that there is no more, the model has it all.
  status = source.status();
  if (is_running() && history.event_count() == 0) throw SystemError{quote(name) + " has not sent its state in time"};
  end = history.latest();

  extent = history.extent();
  for (const DevicePeak& peak : device_peaks(history, *end)) {
    const std::uint64_t earlier = peak.heaps.size() > 1 ? sum_of_peaks(*history.at(extent.begin), peak.heaps) : 0;
    peaks.push_back({peak, owners_in(*history.at(peak.recorded.time), peak.heaps), earlier});
  }
  events = history.event_count();

  const Time last_work = end_of_work(history, *end);
  for (const HeapFigures& figures : end->heaps()) {
    const bool on_device = figures.heap.kind == MemoryKind::device;
    if (on_device) {
      add_to(allocations, figures.allocations);
      add_to(frees, figures.frees);
    }
    if (figures.live_blocks == 0) continue;
    const std::string heap = heap_name(*end, figures.heap.id);
    Leftovers left =
        reaches_end() ? leftovers(*end, figures.heap.id, last_work) : Leftovers{owners(*end, figures.heap.id)};
    for (Owner& owner : left.held) {
      add_to(held_bytes, static_cast<std::uint64_t>(owner.bytes));
      held.push_back({heap, std::move(owner)});
    }
    for (Owner& owner : left.leaked) {
      add_to(on_device ? leaked_bytes : leaked_host_bytes, static_cast<std::uint64_t>(owner.bytes));
      leaks.push_back({heap, std::move(owner)});
    }
  }
  for (std::vector<Leak>* list : {&leaks, &held}) {
    std::ranges::stable_sort(*list, std::greater{}, [](const Leak& leak) { return leak.owner.bytes; });
  }
}

std::vector<Frame> Summary::stack_of(OriginId origin) const {
  const StackId stack = end->origin(origin).stack;
  return stack == StackId{} ? std::vector<Frame>{} : resolver_.resolve(*end, stack);
}

std::vector<HeapFigures> used_heaps(const HeapModel& model) {
  std::vector<HeapFigures> used;
  for (const HeapFigures& heap : model.heaps()) {
    if (heap.allocations > 0 || heap.peak_requested > 0 || heap.peak_reserved > 0) used.push_back(heap);
  }
  return used;
}

std::uint64_t unmatched_events(const HeapModel& model) {
  std::uint64_t count = 0;
  for (const HeapFigures& figures : model.heaps()) add_to(count, figures.unmatched);
  return count;
}

std::uint64_t oom_count(const HeapModel& model) {
  const double counted = plausible(sum_of(model, find_series(model, "tidemark_ooms_total"))).value_or(0);
  return std::max<std::uint64_t>(static_cast<std::uint64_t>(counted), model.refusals().size());
}

}  // namespace tidemark::command

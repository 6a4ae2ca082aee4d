#include "compute/devices.hpp"

#include <algorithm>
#include <span>
#include <tuple>

#include "tidemark/recording/devices.hpp"
#include "tidemark/saturating.hpp"

#include "compute/address_space.hpp"

namespace tidemark::viewer {
namespace {

double total_over_heaps(const HeapModel& model, std::uint64_t recording::HeapFigures::* counter) {
  double total = 0;
  for (const recording::HeapFigures& figures : model.heaps()) total += static_cast<double>(figures.*counter);
  return total;
}

std::vector<Portion> parts_of(const recording::DeviceMemory& ledger) {
  const Portion ours{"reserved by this process", ColourRole::reserved, ledger.resident()};
  if (ledger.others && ledger.free && ledger.unattributed) {
    return {{"reserved", ours.role, ours.bytes},
            {"unattributed", ColourRole::unattributed, *ledger.unattributed},
            {"others", ColourRole::others, *ledger.others},
            {"free", ColourRole::free, *ledger.free}};
  }
  if (ledger.others && ledger.free) {
    return {ours,
            {"other processes and libraries", ColourRole::others, *ledger.others},
            {"free", ColourRole::free, *ledger.free}};
  }
  if (!ledger.total) return {};
  return {ours, {"free or held by others", ColourRole::free, sub_sat(*ledger.total, ours.bytes)}};
}

std::optional<double> hit_rate_of(const HeapModel& model, const recording::Heap& heap) {
  if (heap.kind != MemoryKind::device) return std::nullopt;
  for (const auto& cache : recording::caches(model)) {
    if (cache.device != model.text(heap.device) || cache.counts.name != model.text(heap.framework)) continue;
    return share_of(cache.counts.hits, cache.counts.hits + cache.counts.misses);
  }
  return std::nullopt;
}

std::optional<double> fragmentation_of(const HeapModel& model, const recording::HeapFigures& figures) {
  constexpr std::uint64_t most_blocks = 250'000;  // as it lists them all at each refresh
  if (figures.bytes.cached == 0 || figures.live_blocks > most_blocks) return std::nullopt;
  const auto inventory = std::make_shared<Inventory>(inventory_of(model, figures.heap.id, model.time()));
  return std::max(1 - share_of(address_space_of(inventory).largest_hole, figures.bytes.cached), 0.0);
}

/// By kind of memory, and each cache after its parent.
std::vector<DeviceBreakdown::Heap> nested_heaps(const HeapModel& model, std::span<const HeapId> ids) {
  const auto is_listed = [&](HeapId id) { return std::ranges::find(ids, id) != ids.end(); };
  std::vector<DeviceBreakdown::Heap> heaps;
  for (const recording::HeapFigures& figures : model.heaps()) {
    const recording::Heap& heap = figures.heap;
    if (!is_listed(heap.id)) continue;
    auto& row = heaps.emplace_back(
        DeviceBreakdown::Heap{printable(recording::heap_name(model, heap.id)), figures, is_listed(heap.parent)});
    if (row.is_nested && heap.framework != recording::TextId{})
      row.name = printable(model.text(heap.framework)) + "'s cache";
    if (heap.role != recording::Heap::Role::cache) continue;
    row.hit_rate = hit_rate_of(model, heap);
    row.fragmentation = fragmentation_of(model, figures);
  }
  std::ranges::stable_sort(heaps, {}, [](const DeviceBreakdown::Heap& row) {
    const recording::Heap& heap = row.figures.heap;
    return std::pair{heap.kind, row.is_nested ? heap.parent : heap.id};
  });
  return heaps;
}

std::vector<Portion> categories_of(const std::vector<DeviceBreakdown::Heap>& heaps) {
  CategoryBytes sums{};
  bool has_categories = false;
  for (const DeviceBreakdown::Heap& heap : heaps) {
    if (heap.figures.heap.kind != MemoryKind::device) continue;
    has_categories = has_categories || heap.figures.has_categories();
    std::ranges::transform(sums, heap.figures.by_category, sums.begin(), std::plus{});
  }
  return has_categories ? portions_of(sums) : std::vector<Portion>{};
}

}  // namespace

std::vector<DeviceBreakdown> device_breakdowns(const HeapModel& model, const HeapModel& latest) {
  const std::vector<recording::DeviceMemory> later = recording::device_memory(latest);
  const std::vector<recording::LibraryFigures> libraries = recording::libraries(model);
  std::vector<DeviceBreakdown> accounts;
  for (recording::DeviceMemory& ledger : recording::device_memory(model)) {
    const auto same = std::ranges::find(later, ledger.device, &recording::DeviceMemory::device);
    if (!ledger.total && same != later.end()) std::tie(ledger.model, ledger.total) = std::tie(same->model, same->total);
    DeviceBreakdown& account =
        accounts.emplace_back(DeviceBreakdown{printable(ledger.device), printable(ledger.model), ledger.total,
                                              parts_of(ledger), ledger.bytes, ledger.off_device});
    account.heaps = nested_heaps(model, ledger.heaps);
    account.categories = categories_of(account.heaps);
    for (const recording::LibraryFigures& row : libraries) {
      if (row.device != ledger.device) continue;
      account.libraries.push_back({printable(row.library), printable(row.kind), row.reserved, row.peak});
    }
    if (ledger.is_watched_at_driver) account.libraries.push_back({"(unattributed)", "device", ledger.unattributed});
  }
  return accounts;
}

std::vector<Portion> portions_of(const CategoryBytes& bytes) {
  std::vector<Portion> portions;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const std::string_view name = category_names[index];
    if (bytes[index] > 0) portions.push_back({std::string{name}, category_role(name), bytes[index]});
  }
  std::ranges::stable_sort(portions, std::greater{}, &Portion::bytes);
  return portions;
}

std::vector<Portion> portions_of(const Ledger& bytes) {
  return {{"requested", ColourRole::requested, bytes.requested},
          {"padding", ColourRole::padding, bytes.padding},
          {"pending", ColourRole::pending, bytes.pending},
          {"cached", ColourRole::cached, bytes.cached}};
}

std::vector<Portion> portions_of(const recording::OffDevice& bytes) {
  std::vector<Portion> portions{{"overflowed", ColourRole::overflowed, bytes.overflowed},
                                {"asleep", ColourRole::asleep, bytes.asleep},
                                {"offloaded", ColourRole::offloaded, bytes.offloaded}};
  std::erase_if(portions, [](const Portion& portion) { return portion.bytes == 0; });
  return portions;
}

Rates rates_before(const History& history, const HeapModel& model, Time now) {
  const Interval window{std::max(now - std::chrono::seconds{1}, history.extent().begin), now};
  if (window.begin >= window.end) return {};

  Rates rates{.window = seconds(window)};
  const Shared<HeapModel> before = history.at(window.begin);
  const auto rate_of = [&](std::uint64_t recording::HeapFigures::* counter) {
    return std::max(total_over_heaps(model, counter) - total_over_heaps(*before, counter), 0.0) / rates.window;
  };
  rates.allocations = rate_of(&recording::HeapFigures::allocations);
  rates.frees = rate_of(&recording::HeapFigures::frees);

  using enum recording::Activity::Kind;
  for (const recording::ActivityMark& mark : history.activities(window, 1)) {
    if (mark.first.kind == upload) rates.uploaded += static_cast<double>(mark.bytes) / rates.window;
    if (mark.first.kind == download) rates.downloaded += static_cast<double>(mark.bytes) / rates.window;
    if (mark.first.kind == op) rates.ops += static_cast<double>(mark.count) / rates.window;
  }
  return rates;
}

}  // namespace tidemark::viewer

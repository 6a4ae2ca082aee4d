#include <algorithm>
#include <map>

#include "tidemark/recording/devices.hpp"

namespace tidemark::recording {
namespace {

/// The metrics are read a few times a second, but the blocks are known at every event, so the blocks' sum replaces a
/// library's reading. If the heap also has a pool's cached memory, which is in no block, the larger of the two is kept.
void correct_from_blocks(std::vector<LibraryFigures>& rows, const HeapModel& model, const HeapFigures& heap) {
  const std::string device{model.text(heap.heap.device)};
  const std::string kind{to_string(heap.heap.kind)};
  std::map<std::string_view, LibraryFigures> live;
  model.for_each_block(heap.heap.id, [&](const Block& held) {
    LibraryFigures& sum = live[model.text(model.origin(held.block.origin).label)];
    sum.reserved += held.block.bytes + held.block.padding;
    ++sum.allocations;
  });
  // What a library has taken for a framework's cache is in that cache's heap instead.
  for (const HeapFigures& other : model.heaps()) {
    const Heap& cache = other.heap;
    if (cache.library == TextId{} || cache.device != heap.heap.device || cache.kind != heap.heap.kind) continue;
    live[model.text(cache.library)].reserved += other.bytes.reserved;
  }

  for (LibraryFigures& row : rows) {
    if (row.device != device || row.kind != kind) continue;
    const auto found = live.extract(row.library);
    const std::uint64_t bytes = found ? found.mapped().reserved : 0;
    row.reserved = heap.bytes.cached == 0 ? bytes : std::max(row.reserved, bytes);
    row.peak = std::max(row.peak, bytes);
  }
  for (const auto& [library, sum] : live) {
    rows.push_back({std::string{library}, device, kind, sum.reserved, sum.reserved, sum.allocations});
  }
}

}  // namespace

std::vector<LibraryFigures> libraries(const HeapModel& model) {
  using Row = LibraryFigures;
  std::vector<Row> rows = library_readings(model);
  for (const HeapFigures& heap : model.heaps()) {
    if (heap.heap.from_driver) correct_from_blocks(rows, model, heap);
  }
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row& row) { return std::pair{row.kind == "device", row.peak}; });
  return rows;
}

}  // namespace tidemark::recording

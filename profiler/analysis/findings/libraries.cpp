#include <algorithm>
#include <map>

#include "tidemark/recording/driver_findings.hpp"

#include "analysis/findings/series.hpp"

namespace tidemark::recording {
namespace {

template <class Figures>
struct Column {
  std::string_view metric;
  std::uint64_t Figures::* figure;
};

template <class Figures>
struct Key {
  std::string_view label;
  std::string Figures::* text;
};

/// A row for each combination of the keys that those metrics have.
template <class Figures>
std::vector<Figures> tabulate(const HeapModel& model, const std::vector<Key<Figures>>& keys,
                              const std::vector<Column<Figures>>& columns) {
  std::map<std::vector<std::string_view>, Figures> rows;
  for (const Series& series : model.series()) {
    const auto column = std::ranges::find(columns, series.metric, &Column<Figures>::metric);
    if (column == columns.end()) continue;
    std::vector<std::string_view> texts;
    texts.reserve(keys.size());
    for (const Key<Figures>& key : keys) texts.push_back(label_of(series, key.label));
    Figures& row = rows[texts];
    for (std::size_t i = 0; i < keys.size(); ++i) row.*keys[i].text = texts[i];
    row.*column->figure = count_of(model, series.id).value_or(0);
  }
  std::vector<Figures> table;
  table.reserve(rows.size());
  for (auto& [texts, row] : rows) table.push_back(std::move(row));
  return table;
}

/// The metrics are read a few times a second, but the blocks are known at every event. They are all that a library has,
/// unless some of the heap is a pool's to spare.
void correct_from_blocks(std::vector<LibraryFigures>& rows, const HeapModel& model, const HeapFigures& heap) {
  const std::string device{model.text(heap.heap.device)};
  const std::string kind{to_string(heap.heap.kind)};
  std::map<std::string_view, LibraryFigures> live;
  model.for_each_block(heap.heap.id, [&](const Block& held) {
    LibraryFigures& sum = live[model.text(model.origin(held.block.origin).label)];
    sum.reserved += held.block.bytes + held.block.padding;
    ++sum.allocations;
  });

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

bool ledger_stopped(const HeapModel& model) { return sum_of(model, find_series(model, "tidemark_ledger_stopped")) > 0; }

std::vector<LibraryFigures> libraries(const HeapModel& model) {
  using Row = LibraryFigures;
  std::vector<Row> rows =
      tabulate<Row>(model, {{"library", &Row::library}, {"device", &Row::device}, {"kind", &Row::kind}},
                    {{"tidemark_library_bytes", &Row::reserved},
                     {"tidemark_library_peak_bytes", &Row::peak},
                     {"tidemark_library_allocations_total", &Row::allocations}});
  for (const HeapFigures& heap : model.heaps()) {
    if (heap.heap.from_driver) correct_from_blocks(rows, model, heap);
  }
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row& row) { return std::pair{row.kind == "device", row.peak}; });
  return rows;
}

std::vector<CopyFigures> driver_copies(const HeapModel& model) {
  using Row = CopyFigures;
  std::vector<Row> rows = tabulate<Row>(
      model, {{"device", &Row::device}, {"direction", &Row::direction}, {"kind", &Row::kind}, {"size", &Row::size}},
      {{"tidemark_copies_total", &Row::copies}, {"tidemark_copied_bytes_total", &Row::bytes}});
  std::ranges::stable_sort(rows, std::greater{}, &Row::bytes);
  return rows;
}

}  // namespace tidemark::recording

#include <algorithm>
#include <map>

#include "tidemark/recording/figures.hpp"

#include "analysis/reader/figures/series.hpp"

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

}  // namespace

std::vector<LibraryFigures> library_readings(const HeapModel& model) {
  using Row = LibraryFigures;
  return tabulate<Row>(model, {{"library", &Row::library}, {"device", &Row::device}, {"kind", &Row::kind}},
                       {{"tidemark_library_bytes", &Row::reserved},
                        {"tidemark_library_peak_bytes", &Row::peak},
                        {"tidemark_library_allocations_total", &Row::allocations}});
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

#include "analysis/reader/figures/series.hpp"

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {

std::string_view label_of(const Series& series, std::string_view name) noexcept {
  for (const auto& [key, value] : series.labels) {
    if (key == name) return value;
  }
  return {};
}

std::optional<std::uint64_t> count_of(const HeapModel& model, SeriesId series) noexcept {
  const std::optional<double> reading = plausible(model.value(series));
  if (!reading) return std::nullopt;
  return static_cast<std::uint64_t>(*reading);
}

std::uint64_t total_of(const HeapModel& model, std::string_view metric) noexcept {
  std::uint64_t total = 0;
  for (const Series& series : model.series()) {
    if (series.metric == metric) add_to(total, count_of(model, series.id).value_or(0));
  }
  return total;
}

}  // namespace tidemark::recording

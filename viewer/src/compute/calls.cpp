#include "compute/calls.hpp"

#include <algorithm>
#include <array>

namespace tidemark::viewer {
namespace {

std::optional<Timing> timing_of(const CallStats& call, CallStats::Seconds total) {
  const auto median = recording::percentile(call, 0.5);
  const auto p99 = recording::percentile(call, 0.99);
  if (!median || !p99) return std::nullopt;
  return Timing{total.count(), call.mean.count(), median->count(), p99->count(), call.maximum.count(), call.histogram};
}

double figure_in(const CallRow& row, std::size_t column) {
  const auto of = [](const std::optional<Timing>& timing, double Timing::* figure) {
    return timing ? (*timing).*figure : -1;
  };
  // In the order of CallRow::Column.
  const std::array figures{0.0,
                           static_cast<double>(row.count),
                           static_cast<double>(row.errors),
                           of(row.host, &Timing::total),
                           of(row.host, &Timing::mean),
                           of(row.host, &Timing::median),
                           of(row.host, &Timing::p99),
                           of(row.host, &Timing::maximum),
                           of(row.device, &Timing::total),
                           of(row.device, &Timing::mean),
                           of(row.device, &Timing::p99)};
  return figures.at(column);
}

}  // namespace

std::vector<CallRow> call_rows(const HeapModel& model, Order order) {
  std::vector<CallRow> rows;
  double most = 0;
  for (const recording::CallFigures& call : recording::calls(model)) {
    const auto& [host, device] = call;
    most = std::max(most, host.total.count());  // the first has the most
    rows.push_back({printable(host.name), host.count, host.errors, timing_of(host, host.total),
                    device ? timing_of(*device, call.estimated_device_total()) : std::nullopt,
                    share_of(host.total.count(), most)});
  }
  const auto less = [&](const CallRow& left, const CallRow& right) {
    if (order.column == CallRow::by_name) return left.name < right.name;
    return figure_in(left, order.column) < figure_in(right, order.column);
  };
  std::ranges::stable_sort(rows, [&](const CallRow& left, const CallRow& right) {
    return order.descending ? less(right, left) : less(left, right);
  });
  return rows;
}

}  // namespace tidemark::viewer

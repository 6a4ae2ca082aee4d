#include "compute/kernels.hpp"

#include <algorithm>
#include <tuple>

namespace tidemark::viewer {
namespace {

using recording::KernelCost;

bool comes_before(const KernelCost& left, const KernelCost& right, KernelColumn column) {
  switch (column) {
    case KernelColumn::name:
      return left.name < right.name;
    case KernelColumn::detail:
      return std::tie(left.kind, left.scopes) < std::tie(right.kind, right.scopes);
    case KernelColumn::device:
      return left.device < right.device;
    case KernelColumn::runs:
      return left.runs < right.runs;
    case KernelColumn::total:
      return left.total < right.total;
    case KernelColumn::mean:
      return left.mean() < right.mean();
    case KernelColumn::longest:
      return left.longest < right.longest;
    case KernelColumn::bytes:
      return left.bytes < right.bytes;
  }
  return false;
}

void arrange(std::vector<KernelCost>& rows, Order order) {
  for (KernelCost& row : rows) {
    for (std::string* text : {&row.device, &row.name, &row.kind, &row.scopes}) *text = printable(*text);
  }
  const auto column = static_cast<KernelColumn>(order.column);
  std::ranges::stable_sort(rows, [&](const KernelCost& one, const KernelCost& other) {
    return comes_before(order.descending ? other : one, order.descending ? one : other, column);
  });
}

}  // namespace

recording::KernelFigures kernel_rows(const HeapModel& model, Order by_name, Order by_owner) {
  recording::KernelFigures found = recording::kernel_figures(model);
  arrange(found.by_name, by_name);
  arrange(found.by_owner, by_owner);
  return found;
}

}  // namespace tidemark::viewer

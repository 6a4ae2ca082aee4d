#include "compute/ledgers.hpp"

#include <algorithm>

namespace tidemark::viewer {
namespace {

double total_over_heaps(const HeapModel& model, std::uint64_t recording::HeapFigures::* counter) {
  double total = 0;
  for (const recording::HeapFigures& figures : model.heaps()) total += static_cast<double>(figures.*counter);
  return total;
}

}  // namespace

std::vector<DeviceAccount> device_accounts(const HeapModel& model) {
  std::vector<DeviceAccount> accounts;
  for (const recording::DeviceLedger& ledger : recording::device_ledgers(model)) {
    DeviceAccount& account = accounts.emplace_back(DeviceAccount{
        printable(ledger.device), printable(ledger.model), ledger.total, ledger.others, ledger.free, ledger.bytes});
    for (const recording::HeapFigures& figures : model.heaps()) {
      if (std::ranges::find(ledger.heaps, figures.heap.id) == ledger.heaps.end()) continue;
      account.heaps.push_back({printable(recording::heap_name(model, figures.heap.id)), figures});
    }
  }
  return accounts;
}

std::vector<Portion> portions_of(const Ledger& bytes) {
  return {{"requested", Ink::requested, bytes.requested},
          {"padding", Ink::padding, bytes.padding},
          {"pending", Ink::pending, bytes.pending},
          {"cached", Ink::cached, bytes.cached}};
}

Rates rates_before(const History& history, const HeapModel& model) {
  const Interval window{std::max(model.time() - std::chrono::seconds{1}, history.extent().begin), model.time()};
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

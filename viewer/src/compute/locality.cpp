#include "compute/locality.hpp"

#include <algorithm>
#include <array>

#include "tidemark/recording/locality.hpp"

namespace tidemark::viewer {

Locality locality_in(const HeapModel& model) {
  Locality locality;
  for (const recording::LocalityChecks& row : recording::pointer_checks(model)) {
    for (const auto& [name, usable, count] : row.verdicts) {
      locality.checks.push_back({site_text(row.site), printable(row.device), printable(name), usable, count});
      locality.checked += count;
    }
    locality.unusable += row.unusable;
  }
  std::ranges::stable_sort(locality.checks, {}, &Locality::Check::usable);

  for (const recording::PageableCopies& row : recording::pageable_copies(model)) {
    locality.pageable.push_back({site_text(row.site), printable(row.device), row.copies, row.repeated});
  }
  for (const recording::BounceTotals& row : recording::bounce_totals(model)) {
    locality.bounces.push_back({site_text(row.site), printable(row.device), row.transfers, row.bytes});
  }
  return locality;
}

std::string_view meaning_of(std::string_view verdict) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> meanings{{
      {"local", "on the stream's device"},
      {"peer", "on another device that its kernels can reach"},
      {"pinned_host", "in pinned host memory"},
      {"managed", "in managed memory"},
      {"pageable", "in ordinary host memory, which a kernel cannot read"},
      {"other_device", "on a device that its kernels cannot reach"},
      {"freed", "in no live block"},
      {"out_of_bounds", "partly outside the block that they start in"},
      {"asleep", "in a block that sleeps"},
      {"unknown", "nobody's, such as null"},
  }};
  for (const auto& [name, meaning] : meanings) {
    if (name == verdict) return meaning;
  }
  return {};
}

}  // namespace tidemark::viewer

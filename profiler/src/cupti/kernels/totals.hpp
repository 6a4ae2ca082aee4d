#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "tidemark/events.hpp"

#include "cupti/kernels/records.hpp"
#include "metrics/kernel_figures.hpp"

namespace tidemark::kernels {

/// The totals of device work since the process began, for the metrics: one list by name, and one by owning op and
/// scopes. The texts are printable, and are unique within a list.
class Totals {
 public:
  /// For each of the two lists. Past it, new rows are counted together as `others`, by device and kind.
  static constexpr std::size_t max_rows = 512;
  static constexpr const char* others = "(others)";

  using Cost = Figures::Cost;
  using Named = Figures::Named;
  using Owned = Figures::Owned;

  void add(const Work& work);

  const std::vector<Named>& by_name() const { return by_name_; }
  const std::vector<Owned>& by_owner() const { return by_owner_; }

 private:
  Cost& cost_of(Label device, Kind kind, Label name);
  Cost& cost_of(Label device, Label op, ScopePath scope);

  std::vector<Named> by_name_;
  std::vector<Owned> by_owner_;
  // Places in those lists. Labels are known by their words.
  std::map<std::tuple<std::uint64_t, Kind, std::uint64_t>, std::size_t> name_places_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, ScopePath>, std::size_t> owner_places_;
};

}  // namespace tidemark::kernels

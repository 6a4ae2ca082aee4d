#include "cupti/kernels/totals.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/limit_notice.hpp"
#include "tidemark/units.hpp"

#include "base/hash.hpp"
#include "recorder/scope_paths.hpp"

namespace tidemark::kernels {
namespace {

/// Outer scopes are left off once it is this long.
constexpr std::size_t max_path_bytes = 256;

constinit LimitNotice name_rows_full;
constinit LimitNotice owner_rows_full;

std::string path_text(ScopePath path) {
  std::string text;
  for (; path != ScopePath{}; path = events::last_step(path).outer) {
    if (text.size() > max_path_bytes) return ".../" + text;
    if (!text.empty()) text.insert(0, 1, '/');
    text.insert(0, events::last_step(path).name.text());
  }
  return text;
}

/// The place of the row that has the same key, which is added if there is none. Different scopes can read alike.
template <class Row>
std::size_t place_for(std::vector<Row>& rows, Row row, auto key) {
  const auto found = std::ranges::find(rows, key(row), key);
  if (found != rows.end()) return static_cast<std::size_t>(found - rows.begin());
  rows.push_back(std::move(row));
  return rows.size() - 1;
}

}  // namespace

void Totals::add(const Work& work) {
  const events::Origin& origin = work.launch.origin;
  for (Cost* cost : {&cost_of(work.device, work.kind, work.name), &cost_of(work.device, origin.label, origin.scope)}) {
    ++cost->runs;
    cost->nanoseconds += work.end - work.start;
    cost->longest = std::max(cost->longest, work.end - work.start);
    cost->bytes += work.bytes;
  }
}

Totals::Cost& Totals::cost_of(Label device, Kind kind, Label name) {
  const auto key = [&] { return std::tuple{events::word_of(device), kind, events::word_of(name)}; };
  if (name_places_.size() >= max_rows && !name_places_.contains(key())) {
    name_rows_full.send(max_rows, "kernel names in the metrics", "new ones are counted together as \"(others)\"");
    name = others;
  }
  const auto [place, is_new] = name_places_.try_emplace(key());
  if (is_new) {
    place->second = place_for(by_name_, {device, kind, printable(name.text())},
                              [](const Named& row) { return std::tie(row.device, row.kind, row.name); });
  }
  return by_name_[place->second].cost;
}

Totals::Cost& Totals::cost_of(Label device, Label op, ScopePath scope) {
  const auto key = [&] { return std::tuple{events::word_of(device), events::word_of(op), scope}; };
  if (owner_places_.size() >= max_rows && !owner_places_.contains(key())) {
    owner_rows_full.send(max_rows, "ops and scopes that launch kernels",
                         "new ones are counted together as \"(others)\"");
    op = others;
    scope = {};
  }
  const auto [place, is_new] = owner_places_.try_emplace(key());
  if (is_new) {
    place->second = place_for(by_owner_, {device, printable(op.text()), printable(path_text(scope))},
                              [](const Owned& row) { return std::tie(row.device, row.op, row.scopes); });
  }
  return by_owner_[place->second].cost;
}

}  // namespace tidemark::kernels

// Gathers the call paths that grow into one entry for each cause.

#include "tidemark/recording/leaks.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "tidemark/recording/wording.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/leak_rules.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

/// The highest ones. Each keeps a copy of its site and holder, and a recording's can be long.
constexpr std::size_t max_paths_judged = 16'384;

/// The user's line that called the model in which an origin lies, or else the origin's own line. A retained autograd
/// graph or KV cache is spread over many lines of a model, and is kept by that one.
std::pair<TextId, std::uint32_t> calling_line(const HeapModel& model, OriginId origin) {
  std::pair line{model.origin(origin).file, model.origin(origin).line};
  bool is_in_a_model = false;
  for (const CallFrame* frame : python_stack(model, origin)) {
    if (model.text(frame->function) == "_call_impl") is_in_a_model = true;
    if (frame->is_users && std::exchange(is_in_a_model, false)) line = {frame->file, frame->line};
  }
  return line;
}

/// Paths have the same cause if one object holds their blocks, or failing that if one line made them.
using Cause = std::tuple<HeapId, std::string_view, std::string, std::pair<TextId, std::uint32_t>, Site>;

Cause cause_of(const HeapModel& model, const SteadyGrowth& growth, std::string_view doubt) {
  if (growth.holder) return {growth.heap, doubt, growth.holder->name, {}, {}};
  Site site = growth.owner.site;
  // A sampled pool's padding has a label of its own, and grows with the arrays.
  if (is_python(model.origin(growth.owner.origin))) site = growth.is_sampled ? Site{} : Site{site.label};
  return {growth.heap, doubt, {}, calling_line(model, growth.owner.origin), site};
}

/// The main thread's stack differs from its workers', so one native loop that they share has two paths.
bool are_twins(const HeapModel& model, const SteadyGrowth& one, const SteadyGrowth& other) {
  const auto block_size = [](const SteadyGrowth& path) {
    return path.owner.bytes / std::max<std::int64_t>(path.owner.blocks, 1);
  };
  if (is_python(model.origin(one.owner.origin))) return false;
  if (block_size(one) / 2 > block_size(other) || block_size(other) / 2 > block_size(one)) return false;
  const std::set<std::uint32_t> threads = threads_of(model, one.origins);
  return std::ranges::none_of(other.origins, [&](OriginId id) { return threads.contains(model.origin(id).thread); });
}

/// Moves a path that is in doubt to the leak of its twin, since either may end too early to be judged alone.
void adopt_doubtful_twins(std::map<Cause, std::vector<SteadyGrowth>>& by_cause, const HeapModel& model) {
  for (auto& [cause, paths] : by_cause) {
    const auto certain = by_cause.find(cause_of(model, paths.front(), {}));
    if (paths.front().doubt.empty() || certain == by_cause.end()) continue;
    std::erase_if(paths, [&](const SteadyGrowth& path) {
      if (!are_twins(model, certain->second.front(), path)) return false;
      certain->second.emplace_back(path).doubt.clear();
      return true;
    });
  }
  std::erase_if(by_cause, [](const auto& entry) { return entry.second.empty(); });
}

/// On a mixed path, temporaries make stairs too. The blocks that have survived show how many the growth really has.
void count_survivors(Trend& trend, const History& history, const Staircase& staircase) {
  const std::set<OriginId> origins{staircase.origins.begin(), staircase.origins.end()};
  std::map<std::uint64_t, std::uint64_t> bytes_by_size;
  history.at(trend.when.end)->for_each_block(staircase.heap, [&](const Block& held) {
    const bool is_in_trend = held.born >= trend.when.begin && held.born < trend.proven_until;
    if (is_in_trend && !held.pending && origins.contains(held.block.origin))
      bytes_by_size[held.block.bytes] += held.block.bytes;
  });
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
  for (const auto& [size, sum] : bytes_by_size) {
    // Small blocks, such as each step's loss, would only blur the count.
    if (size == 0 || size < bytes_by_size.rbegin()->first / 100) continue;
    bytes += sum;
    blocks += sum / size;
  }
  if (blocks == 0) return;
  const std::uint64_t each = bytes / blocks;
  trend.rises = trend.blocks = std::max<std::uint64_t>((trend.bytes + (each / 2)) / each, 1);
  trend.bytes = trend.blocks * each;
}

SteadyGrowth growth_of(const HeapModel& model, const Staircase& staircase, const Verdict& verdict) {
  const Trend& trend = verdict.trend;
  Owner owner{site_of(model, staircase.origins.back()), staircase.origins.back(),
              static_cast<std::int64_t>(trend.bytes), static_cast<std::int64_t>(trend.blocks)};
  owner.site.label = staircase.label.value_or(owner.site.label);
  owner.site.scopes = staircase.scopes.value_or(owner.site.scopes);
  // A line may have made other blocks too, which something else holds.
  const bool is_released = staircase.bytes_at_exit < trend.bytes / 2;
  std::optional<Holder> holder = holder_of(model, owner.origin, HoldersFound::Occasion::exit);
  if (is_released || (holder && holder->bytes < trend.bytes / 8)) holder.reset();
  const bool is_in_steps = trend.steps > 0 && trend.when.begin > staircase.lost_until;
  return {.heap = staircase.heap,
          .owner = owner,
          .parts = {owner},
          .origins = staircase.origins,
          .when = trend.when,
          .repetitions = is_in_steps ? trend.steps : trend.rises,
          .is_in_steps = is_in_steps,
          .is_sampled = model.heaps()[index_of(staircase.heap)].heap.role == Heap::Role::sampled_cache,
          .is_released = is_released,
          .holder = std::move(holder),
          .doubt = std::string{verdict.doubt}};
}

void add_bytes(Owner& sum, const Owner& more) {
  sum.bytes = std::min(sum.bytes + more.bytes, static_cast<std::int64_t>(max_heap_bytes));
  sum.blocks = std::min(sum.blocks + more.blocks, static_cast<std::int64_t>(max_blocks));
}

/// The paths come with the most bytes first, and the first gives the sum its repetitions. Its twins' are added.
SteadyGrowth sum_of(const std::vector<SteadyGrowth>& paths, const HeapModel& model) {
  SteadyGrowth sum = paths.front();
  std::map<Site, Owner> by_site{{sum.owner.site, sum.owner}};
  for (const SteadyGrowth& path : paths | std::views::drop(1)) {
    add_bytes(sum.owner, path.owner);
    if (!sum.is_in_steps && !path.is_in_steps && are_twins(model, paths.front(), path))
      sum.repetitions += path.repetitions;
    if (const auto [part, is_new] = by_site.try_emplace(path.owner.site, path.owner); !is_new)
      add_bytes(part->second, path.owner);
    sum.origins.insert(sum.origins.end(), path.origins.begin(), path.origins.end());
    sum.when = {std::min(sum.when.begin, path.when.begin), std::max(sum.when.end, path.when.end)};
  }
  sum.parts.clear();
  for (auto& [site, part] : by_site) sum.parts.push_back(std::move(part));
  std::ranges::stable_sort(sum.parts, std::greater{}, &Owner::bytes);
  sum.owner.site = sum.parts.front().site;
  sum.owner.origin = sum.parts.front().origin;
  return sum;
}

void sort_by_bytes(std::vector<SteadyGrowth>& list) {
  std::ranges::stable_sort(list, std::greater{}, [](const SteadyGrowth& growth) { return growth.owner.bytes; });
}

}  // namespace

std::string SteadyGrowth::rate() const {
  return fmt::format("+{} in each of {}",
                     format_size(static_cast<std::uint64_t>(owner.bytes) / std::max<std::uint64_t>(repetitions, 1)),
                     counted(repetitions, is_in_steps  ? "step"
                                          : is_sampled ? "sample"
                                                       : "allocation"));
}

std::vector<SteadyGrowth> steady_growth(const History& history, const HeapModel& model) {
  std::map<Cause, std::vector<SteadyGrowth>> by_cause;
  std::vector<Staircase> staircases = history.staircases();
  std::ranges::stable_sort(staircases, std::greater{}, [](const Staircase& one) { return one.stairs.back().bytes; });
  staircases.resize(std::min(staircases.size(), max_paths_judged));
  bool may_rebuild = true;  // one moment, as that is slow
  for (Verdict& verdict : judge(staircases, model)) {
    const Staircase& staircase = *verdict.staircase;
    if (is_mixed(model.origin(staircase.origins.back())) && std::exchange(may_rebuild, false)) {
      count_survivors(verdict.trend, history, staircase);
    }
    SteadyGrowth growth = growth_of(model, staircase, verdict);
    by_cause[cause_of(model, growth, verdict.doubt)].push_back(std::move(growth));
  }

  adopt_doubtful_twins(by_cause, model);

  std::vector<SteadyGrowth> found;
  for (auto& [cause, paths] : by_cause) {
    sort_by_bytes(paths);
    SteadyGrowth sum = sum_of(paths, model);
    if (std::cmp_greater_equal(sum.owner.bytes, min_leak_bytes)) found.push_back(std::move(sum));
  }
  sort_by_bytes(found);
  return found;
}

std::optional<Holder> holder_of(const HeapModel& model, OriginId owner, HoldersFound::Occasion occasion) {
  using enum HoldersFound::Occasion;
  const auto line_of = [&](OriginId id) {
    const Origin& origin = model.origin(id);
    return std::tuple{origin.label, origin.file, origin.line};
  };
  for (const HoldersFound::Occasion search : {occasion, exit, request, oom}) {
    for (const Holder& holder : model.holders(search)) {
      if (line_of(holder.origin) == line_of(owner)) return holder;
    }
  }
  return std::nullopt;
}

std::string describe(const Holder& holder) {
  return holder.description.empty() ? holder.name : fmt::format("{}, {}", holder.name, holder.description);
}

}  // namespace tidemark::recording

#include "recorder/scope_paths.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tidemark/limit_notice.hpp"
#include "tidemark/name_family.hpp"
#include "tidemark/scope.hpp"

#include "base/hash.hpp"
#include "base/locks.hpp"

namespace tidemark::events {
namespace {

/// A path. Those whose last names are of one family, within one outer path, are counted in the entry of the path that
/// ends in the family's name: "train/step 7" in that of "train/step #".
struct PathEntry {
  ScopeStep step;
  ScopePath family{};
  // If it names a family. Guarded by table_mutex.
  std::uint32_t members = 0;
  std::uint32_t paths_in_members = 0;
};

/// A family is full at `most_members`. If its members hold many paths, as when counters nest, `few_members` fill it.
struct FamilyLimits {
  std::size_t most_members;
  std::size_t few_members;
};
constexpr FamilyLimits numbered_limits{.most_members = 256, .few_members = 8};
constexpr FamilyLimits prefixed_limits{.most_members = 1024, .few_members = 128};
constexpr std::size_t many_paths = 4096;

// An entry's step and a slot are written once, under table_mutex, and read with no lock. The slots find a path by open
// addressing.
constinit std::array<PathEntry, Scope::max_paths + 1> path_entries{};
constinit std::array<std::atomic<ScopePath>, 2 * Scope::max_paths> path_slots{};
constinit std::atomic<std::uint32_t> path_count = 0;

constinit LimitNotice scopes_too_deep;
constinit LimitNotice scopes_full;
constinit LimitNotice prefixed_scopes_full;

PathEntry& entry_of(ScopePath path) { return path_entries[static_cast<std::size_t>(path)]; }

/// The slot that holds the path, or else the empty one where it belongs, and what was in it.
std::pair<std::atomic<ScopePath>*, ScopePath> find_path(ScopePath outer, Label name) {
  for (std::size_t i = hash_of(outer, name);; ++i) {
    std::atomic<ScopePath>& slot = path_slots[i % path_slots.size()];
    const ScopePath path = slot.load(std::memory_order_acquire);
    const ScopeStep& step = last_step(path);
    if (path == ScopePath{} || (step.outer == outer && step.name == name)) return {&slot, path};
  }
}

/// How many members a family may have by now. It needs table_mutex.
std::size_t allowance_of(const PathEntry& family, NameFamily::Kind kind) {
  const auto left_of = [](std::size_t allowance) {
    return allowance_in_table(allowance, path_count, Scope::max_paths);
  };
  const FamilyLimits limits = kind == NameFamily::Kind::numbered ? numbered_limits : prefixed_limits;
  const bool is_heavy = family.paths_in_members >= left_of(many_paths);
  return std::max<std::size_t>(left_of(is_heavy ? limits.few_members : limits.most_members), 2);
}

/// It needs table_mutex, and room in the table.
ScopePath add_path(std::atomic<ScopePath>& slot, ScopePath outer, Label name, ScopePath family) {
  const ScopePath path{++path_count};
  entry_of(path) = {.step = {name, outer, last_step(outer).depth + 1}, .family = family};
  if (family != ScopePath{}) ++entry_of(family).members;
  for (ScopePath around = outer; around != ScopePath{}; around = last_step(around).outer) {
    if (const ScopePath theirs = entry_of(around).family; theirs != ScopePath{}) ++entry_of(theirs).paths_in_members;
  }
  slot.store(path, std::memory_order_release);
  return path;
}

}  // namespace

const ScopeStep& last_step(ScopePath path) noexcept { return entry_of(path).step; }

// NOLINTNEXTLINE(misc-no-recursion): families nest only a few deep
ScopePath extend_path(ScopePath outer, Label name) {
  if (const ScopePath known = find_path(outer, name).second; known != ScopePath{}) return known;
  if (last_step(outer).depth == Scope::max_depth) {
    scopes_too_deep.send(Scope::max_depth, "nested scopes", "deeper ones count as the scope around them");
    return outer;
  }

  std::optional<NameFamily> family = family_of(name.text());
  const Label family_name = family ? Label{family->name} : Label{};
  if (family && family_name.text() != family->name) family.reset();  // the labels have run out
  const ScopePath shared = family ? extend_path(outer, family_name) : ScopePath{};
  if (family && (shared == outer || last_step(shared).name != family_name)) return shared;

  std::unique_lock lock{table_mutex};
  const auto [slot, added_meanwhile] = find_path(outer, name);
  if (added_meanwhile != ScopePath{}) return added_meanwhile;
  if (family) {
    if (const std::size_t allowance = allowance_of(entry_of(shared), family->kind);
        entry_of(shared).members >= allowance) {
      lock.unlock();
      // A '#' for a number explains itself. Here words are lost.
      if (family->kind == NameFamily::Kind::prefixed) {
        prefixed_scopes_full.send(allowance, "scopes like " + quote(family->name), "new ones share that name");
      }
      return shared;
    }
  }
  if (path_count < Scope::max_paths) return add_path(*slot, outer, name, shared);

  lock.unlock();
  scopes_full.send(Scope::max_paths, "scope paths",
                   "new scopes count as the scope around them or take the name of similar ones");
  return family ? shared : outer;
}

}  // namespace tidemark::events

bool tidemark::detail::was_issued(ScopePath path) noexcept {
  return static_cast<std::uint32_t>(path) <= events::path_count;
}

#include "tidemark/scope.hpp"

#include <array>
#include <utility>

#include "base/locks.hpp"
#include "calls/nvtx.hpp"
#include "events/hash.hpp"
#include "events/scope_paths.hpp"

namespace tidemark {

[[gnu::tls_model("initial-exec")]] constinit thread_local ScopePath detail::scope_path{};

namespace {

// Both are written once, under table_mutex, and read with no lock. The second finds a path by open addressing.
constinit std::array<events::ScopeStep, Scope::max_paths + 1> scope_steps{};
constinit std::array<std::atomic<ScopePath>, 2 * Scope::max_paths> path_slots{};
constinit std::atomic<std::uint32_t> path_count = 0;

/// The slot that holds the path, or else the empty one where it belongs, and what was in it.
std::pair<std::atomic<ScopePath>*, ScopePath> find_path(ScopePath outer, Label name) {
  for (std::size_t i = events::hash_of(outer, name);; ++i) {
    std::atomic<ScopePath>& slot = path_slots[i % path_slots.size()];
    const ScopePath path = slot.load(std::memory_order_acquire);
    const events::ScopeStep& step = events::last_step(path);
    if (path == ScopePath{} || (step.outer == outer && step.name == name)) return {&slot, path};
  }
}

ScopePath extend_path(ScopePath outer, Label name) {
  if (const ScopePath known = find_path(outer, name).second; known != ScopePath{}) return known;
  const std::uint32_t depth = events::last_step(outer).depth + 1;
  if (depth > Scope::max_depth || path_count == Scope::max_paths) return outer;

  const std::scoped_lock lock{table_mutex};
  const auto [slot, added_meanwhile] = find_path(outer, name);
  if (added_meanwhile != ScopePath{}) return added_meanwhile;
  if (path_count == Scope::max_paths) return outer;
  const std::uint32_t index = ++path_count;
  scope_steps[index] = {name, outer, depth};
  slot->store(ScopePath{index}, std::memory_order_release);
  return ScopePath{index};
}

}  // namespace

const events::ScopeStep& events::last_step(ScopePath path) noexcept {
  return scope_steps[static_cast<std::size_t>(path)];
}

bool detail::was_issued(ScopePath path) noexcept { return static_cast<std::uint32_t>(path) <= path_count; }

std::string to_string(ScopePath path) {
  std::string text;
  for (; path != ScopePath{}; path = events::last_step(path).outer) {
    const events::ScopeStep& step = events::last_step(path);
    text.insert(0, step.name.text());
    if (step.depth > 1) text.insert(0, 1, '/');
  }
  return text;
}

Scope::Scope(Label name, std::source_location where) noexcept : name_{name}, where_{where}, outer_{current_scope()} {
  detail::scope_path = extend_path(outer_, name);
  // A label's text ends with a null.
  nvtx::push_text(name == Label{} ? "" : name.text().data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

Scope::~Scope() {
  nvtx::pop();
  detail::scope_path = outer_;
  if (stopwatch_.is_running()) [[unlikely]] {
    stopwatch_.report({.kind = events::Activity::Kind::scope, .name = name_, .origin = {.where = where_}});
  }
}

}  // namespace tidemark

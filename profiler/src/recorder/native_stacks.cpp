#include <algorithm>
#include <set>

#include "tidemark/events/provenance.hpp"
#include "tidemark/limit_notice.hpp"

#include "base/locks.hpp"

namespace tidemark::events {
namespace {

/// A program that recurses has any number of stacks, but only so many ways of ending them.
constexpr std::size_t frames_when_half_full = 8;

/// Guarded by table_mutex, and never destroyed.
constinit std::set<NativeStack>* native_stacks = nullptr;
constinit LimitNotice native_stacks_half_full;

/// Null if it is new and the table has `limit` already.
const NativeStack* add_native_stack(std::span<const std::uint64_t> returns, std::size_t limit) {
  NativeStack stack{returns.begin(), returns.end()};
  const std::scoped_lock lock{table_mutex};
  if (native_stacks == nullptr) native_stacks = new std::set<NativeStack>;
  if (native_stacks->size() >= limit && !native_stacks->contains(stack)) return nullptr;
  return &*native_stacks->insert(std::move(stack)).first;
}

}  // namespace

const NativeStack* intern_stack(std::span<const std::uint64_t> returns) {
  if (returns.empty()) return nullptr;
  if (const NativeStack* whole = add_native_stack(returns, max_native_stacks / 2)) return whole;
  native_stacks_half_full.send(max_native_stacks / 2, "native stacks", "new ones keep only their innermost frames");
  return add_native_stack(returns.first(std::min(returns.size(), frames_when_half_full)), max_native_stacks);
}

}  // namespace tidemark::events

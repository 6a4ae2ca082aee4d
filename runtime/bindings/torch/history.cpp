#include "bindings/torch/history.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string_view>
#include <utility>

namespace tidemark::pytorch {
namespace {

/// By abi::Action.
constexpr auto action_names =
    std::to_array<std::string_view>({"alloc", "free_requested", "free_completed", "segment_alloc", "segment_free",
                                     "segment_map", "segment_unmap", "snapshot", "oom", "annotate"});

}  // namespace

void History::configure(Settings settings, bool clear, const detail::FrameworkPool* pool) {
  const std::scoped_lock lock{mutex_};
  if (!settings.is_enabled || clear) entries_.clear();
  if (!settings.is_enabled) {
    stacks_.clear();
    pending_.clear();
  }
  if (settings.is_enabled && !settings_.is_enabled && pool != nullptr) mapped_ = mapped_ranges(pool->spans());
  settings_ = std::move(settings);
  settings_.max_entries = std::max<std::size_t>(settings_.max_entries, 1);
  is_enabled_ = settings_.is_enabled;
}

std::size_t History::max_entries() const {
  const std::scoped_lock lock{mutex_};
  return settings_.max_entries;
}

abi::Context History::gather(abi::RecordContext level) const {
  std::unique_lock lock{mutex_};
  const abi::GatherContext recorder = settings_.is_enabled && settings_.when >= level ? settings_.gather : nullptr;
  lock.unlock();
  return recorder != nullptr ? recorder() : nullptr;
}

void History::append(abi::Action action, std::uintptr_t address, std::size_t bytes, StreamHandle stream,
                     Caller caller) {
  if (!settings_.is_enabled ||
      std::ranges::count(settings_.skipped, action_names.at(static_cast<std::size_t>(action))) != 0)
    return;
  if (settings_.when < abi::RecordContext::alloc) caller.stack = nullptr;
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  entries_.push_back({action, address, bytes, stream, now.time_since_epoch().count(), std::move(caller)});
  while (entries_.size() > settings_.max_entries) entries_.pop_front();
}

void History::append_mappings(const detail::FrameworkPool& pool, StreamHandle stream, const Caller& caller) {
  const std::vector<AddressRange> before = std::exchange(mapped_, mapped_ranges(pool.spans()));
  for (const AddressRange range : subtract(before, mapped_)) {
    append(abi::Action::segment_unmap, range.begin, range.size(), stream, caller);
  }
  for (const AddressRange range : subtract(mapped_, before)) {
    append(abi::Action::segment_map, range.begin, range.size(), stream, caller);
  }
}

void History::append_completions(const detail::FrameworkPool& pool, const Caller& caller) {
  std::erase_if(pending_, [&](const PendingFree& pending) {
    const detail::PoolSpan& block = pending.block;
    if (pool.is_pending(block.start)) return false;
    Caller completer = caller;
    if (completer.stack == nullptr) completer.stack = pending.stack;
    append(abi::Action::free_completed, range_of(block).begin, block.requested, block.stream, std::move(completer));
    return true;
  });
}

void History::allocated(const detail::PoolSpan& block, Caller caller, const detail::FrameworkPool& pool) {
  const std::scoped_lock lock{mutex_};
  if (!settings_.is_enabled) return;
  append_completions(pool, caller);
  const AddressRange range = range_of(block);
  if (!subtract({&range, 1}, mapped_).empty()) append_mappings(pool, block.stream, caller);
  if (caller.stack != nullptr) stacks_[block.start] = caller.stack;
  append(abi::Action::alloc, range.begin, block.requested, block.stream, std::move(caller));
}

void History::freed(const detail::PoolSpan& block, Caller caller) {
  const std::scoped_lock lock{mutex_};
  if (!settings_.is_enabled) return;
  if (auto known = stacks_.extract(block.start); known && caller.stack == nullptr)
    caller.stack = std::move(known.mapped());
  append(abi::Action::free_requested, range_of(block).begin, block.requested, block.stream, caller);
  if (block.is_shared) {
    pending_.push_back({block, std::move(caller.stack)});
  } else {
    append(abi::Action::free_completed, range_of(block).begin, block.requested, block.stream, std::move(caller));
  }
}

void History::add(abi::Action action, std::uintptr_t address, std::size_t bytes, StreamHandle stream, Caller caller) {
  const std::scoped_lock lock{mutex_};
  append(action, address, bytes, stream, std::move(caller));
}

void History::catch_up(const detail::FrameworkPool& pool, const Caller& caller) {
  const std::scoped_lock lock{mutex_};
  if (!settings_.is_enabled) return;
  append_completions(pool, caller);
  append_mappings(pool, StreamHandle::process_default, caller);
}

abi::Context History::stack_of(const void* block) const {
  const std::scoped_lock lock{mutex_};
  const auto known = stacks_.find(block);
  return known != stacks_.end() ? known->second : nullptr;
}

std::vector<History::Entry> History::entries() const {
  const std::scoped_lock lock{mutex_};
  return {entries_.begin(), entries_.end()};
}

}  // namespace tidemark::pytorch

#include "inject/tracker/memory_refs.hpp"

#include <iterator>
#include <utility>

namespace tidemark::inject {

AddressMap::Ranges::iterator AddressMap::erase(Ranges::iterator range) {
  device_bytes_ -= range->second.device_bytes();
  return ranges_.erase(range);
}

AddressMap::Ranges::iterator AddressMap::erase_stale(Address start, std::size_t bytes) {
  auto range = ranges_.lower_bound(start);
  if (range != ranges_.begin()) {
    if (const auto before = std::prev(range); start - before->first < before->second.bytes) erase(before);
  }
  while (range != ranges_.end() && range->first - start < bytes) range = erase(range);
  return range;
}

void AddressMap::release(Address start, std::size_t bytes, std::uint64_t ticket) {
  for (auto range = ranges_.lower_bound(start); range != ranges_.end() && range->first - start < bytes;) {
    range = range->second.ref.ticket < ticket ? erase(range) : std::next(range);
  }
}

void AddressMap::release_context(Handle context) {
  for (auto range = ranges_.begin(); range != ranges_.end();) {
    range = range->second.ref.context == context ? erase(range) : std::next(range);
  }
}

const MemoryRef* AddressMap::find(Address address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return nullptr;
  const auto& [start, range] = *std::prev(after);
  return address - start < range.bytes ? &range.ref : nullptr;
}

void HandleMap::add(Handle handle, MemoryRef ref) {
  ++handles_.try_emplace(handle, Counted{std::move(ref)}).first->second.references;
}

void HandleMap::release(Handle handle, std::uint64_t ticket) {
  const auto found = handles_.find(handle);
  if (found == handles_.end() || found->second.ref.ticket >= ticket) return;
  if (--found->second.references == 0) handles_.erase(found);
}

void HandleMap::release_context(Handle context) {
  std::erase_if(handles_, [context](const auto& handle) { return handle.second.ref.context == context; });
}

const MemoryRef* HandleMap::find(Handle handle) const {
  const auto found = handles_.find(handle);
  return found != handles_.end() ? &found->second.ref : nullptr;
}

}  // namespace tidemark::inject

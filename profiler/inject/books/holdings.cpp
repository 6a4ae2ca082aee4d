#include "inject/books/holdings.hpp"

#include <iterator>
#include <utility>

namespace tidemark::ledger {

Addresses::Ranges::iterator Addresses::vacate(Address start, std::size_t bytes) {
  auto range = ranges_.lower_bound(start);
  if (range != ranges_.begin()) {
    if (const auto before = std::prev(range); start - before->first < before->second.bytes) ranges_.erase(before);
  }
  while (range != ranges_.end() && range->first - start < bytes) range = ranges_.erase(range);
  return range;
}

void Addresses::release(Address start, std::size_t bytes, std::uint64_t ticket) {
  for (auto range = ranges_.lower_bound(start); range != ranges_.end() && range->first - start < bytes;) {
    range = range->second.claim.ticket < ticket ? ranges_.erase(range) : std::next(range);
  }
}

void Addresses::release_context(Handle context) {
  std::erase_if(ranges_, [context](const auto& range) { return range.second.claim.context == context; });
}

const Claim* Addresses::find(Address address) const {
  const auto after = ranges_.upper_bound(address);
  if (after == ranges_.begin()) return nullptr;
  const auto& [start, range] = *std::prev(after);
  return address - start < range.bytes ? &range.claim : nullptr;
}

void Handles::add(Handle handle, Claim claim) {
  ++handles_.try_emplace(handle, Counted{std::move(claim)}).first->second.references;
}

void Handles::release(Handle handle, std::uint64_t ticket) {
  const auto found = handles_.find(handle);
  if (found == handles_.end() || found->second.claim.ticket >= ticket) return;
  if (--found->second.references == 0) handles_.erase(found);
}

void Handles::release_context(Handle context) {
  std::erase_if(handles_, [context](const auto& handle) { return handle.second.claim.context == context; });
}

const Claim* Handles::find(Handle handle) const {
  const auto found = handles_.find(handle);
  return found != handles_.end() ? &found->second.claim : nullptr;
}

}  // namespace tidemark::ledger

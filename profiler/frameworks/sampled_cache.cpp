#include "frameworks/sampled_cache.hpp"

#include <algorithm>

namespace tidemark::frameworks {
namespace {

// The upper half of the address space is the kernel's. Each block brings its own mapping, so none needs a hole to fit.
constexpr std::uintptr_t idle_memory_start = std::uintptr_t{3} << 62;
constexpr std::uintptr_t sampled_blocks_start = idle_memory_start + (std::uintptr_t{1} << 48);
constexpr std::uintptr_t sampled_blocks_span = std::uintptr_t{1} << 61;

/// A stack grows by no less than one part in so many of itself, which bounds the number of its blocks.
constexpr std::size_t finest_growth = 1024;

const void* synthetic(std::uintptr_t address) { return reinterpret_cast<const void*>(address); }

}  // namespace

// Everything shrinks before anything grows, so that no peak is made up.
void SampledCache::update(const Reading& reading, Provenance moment) {
  std::map<Provenance, Share> wanted;
  std::size_t rest = reading.in_use;
  for (Share share : reading.shares) {
    share.bytes = std::min(share.bytes, rest);
    share.new_bytes = std::min(share.new_bytes, share.bytes);
    rest -= share.bytes;
    wanted[share.owner] = share;
  }

  reserved_ = reading.reserved;
  std::map<Provenance, std::size_t> replaced;
  for (auto& [owner, stack] : by_owner_) {
    const Share& share = wanted[owner];
    const std::size_t before = stack.bytes;
    shrink(stack, share.bytes - share.new_bytes);
    replaced[owner] = std::min(before - stack.bytes, share.new_bytes);
  }
  std::erase_if(by_owner_, [](const auto& entry) { return entry.second.blocks.empty(); });
  shrink(unowned_, rest);
  for (const auto& [owner, share] : wanted) {
    if (share.bytes == 0) continue;
    // What replaces other memory goes on top, as it is likely to be replaced in turn.
    grow(by_owner_[owner], share.bytes - replaced[owner], owner);
    grow(by_owner_[owner], share.bytes, owner);
  }
  grow(unowned_, rest, moment);

  if (reading.peak_in_use > std::max(peak_, reading.in_use)) {
    push(unowned_, reading.peak_in_use - live_, moment);
    pop(unowned_);
  }
  peak_ = std::max(peak_, reading.in_use);
  balance();
}

void SampledCache::shrink(Stack& stack, std::size_t bytes) {
  while (stack.bytes > bytes) {
    const events::Block top = pop(stack);
    if (stack.bytes < bytes) push(stack, bytes - stack.bytes, top.origin.provenance);
  }
}

void SampledCache::grow(Stack& stack, std::size_t bytes, Provenance owner) {
  if (bytes > stack.bytes + (stack.bytes / finest_growth)) push(stack, bytes - stack.bytes, owner);
}

void SampledCache::push(Stack& stack, std::size_t bytes, Provenance owner) {
  const events::Block& block = stack.blocks.emplace_back(
      events::Block{.address = synthetic(sampled_blocks_start + next_offset_),
                    .bytes = bytes,
                    .origin = {.label = stack.label, .where = {}, .scope = {}, .provenance = owner}});
  next_offset_ = (next_offset_ + bytes) % sampled_blocks_span;
  stack.bytes += bytes;
  live_ += bytes;
  peak_ = std::max(peak_, live_);
  balance();
  heap_.mapped(block.address, bytes);
  heap_.allocated(block);
}

events::Block SampledCache::pop(Stack& stack) {
  const events::Block top = stack.blocks.back();
  stack.blocks.pop_back();
  stack.bytes -= top.bytes;
  live_ -= top.bytes;
  heap_.freed(top.address, false);
  heap_.unmapped(top.address, top.bytes);
  balance();
  return top;
}

void SampledCache::balance() {
  const std::size_t bytes = reserved_ - std::min(live_, reserved_);
  if (bytes > idle_) heap_.mapped(synthetic(idle_memory_start + idle_), bytes - idle_, true);
  if (bytes < idle_) heap_.unmapped(synthetic(idle_memory_start + bytes), idle_ - bytes);
  idle_ = bytes;
}

}  // namespace tidemark::frameworks

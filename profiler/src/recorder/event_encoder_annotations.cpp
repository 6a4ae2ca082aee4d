// Steps, categories and holders.

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "recorder/event_encoder.hpp"

namespace tidemark::events {
namespace {

constexpr std::size_t max_classified_sizes = std::size_t{1} << 17;
constexpr std::size_t max_holder_text_bytes = 2048;

/// The live block that starts at `address`, in any heap.
std::optional<recording::Allocated> live_block_at(const recording::HeapModel& model, std::uint64_t address) {
  for (const recording::HeapFigures& figures : model.heaps()) {
    const std::optional<recording::Block> found = model.find_block(figures.heap.id, address);
    if (found && !found->pending) return found->block;
  }
  return std::nullopt;
}

auto owner_key(const recording::Origin& origin) { return std::tuple{origin.label, origin.file, origin.line}; }
using OwnerKey = decltype(owner_key({}));

std::string holder_text(std::string_view text) { return std::string{cut(text, max_holder_text_bytes)}; }

}  // namespace

void EventEncoder::encode(const QueueEntry& entry, const payloads::StepEnded& payload) {
  writer_.advance_roughly(entry.ticks);
  writer_.add(recording::StepEnded{payload.number});
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::ExitBegan& /*payload*/) {
  writer_.advance_roughly(entry.ticks);
  writer_.add(recording::ExitBegan{});
}

void EventEncoder::encode(const QueueEntry& entry, const payloads::Classified& payload) {
  const std::optional<recording::Allocated> block = live_block_at(writer_.model(), number_of(payload.address));
  if (!block) return;
  const recording::OriginId origin = interned_.reclassified(block->origin, payload.category, payload.module);
  if (origin == block->origin) return;
  writer_.advance_roughly(entry.ticks);
  writer_.add(recording::Reassigned{block->heap, block->address, origin});
  // These share their origin with ordinary tensors: the op that first needs a workspace, and code that also runs
  // eagerly.
  if (payload.category == Category::workspaces || payload.category == Category::graph_pools) return;
  // An origin with no stack stands for unrelated blocks, so nothing can be learnt from it.
  const bool has_stack = writer_.model().origin(block->origin).frame != recording::FrameId{};
  if (has_stack && classified_.size() < max_classified_sizes) classified_[{block->origin, block->bytes}] = origin;
}

std::vector<LiveBlock> EventEncoder::live_blocks() const {
  const recording::HeapModel& model = writer_.model();
  std::map<OwnerKey, std::uint32_t> owners;
  std::vector<LiveBlock> blocks;
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.heap.role == recording::Heap::Role::sampled_cache) continue;
    model.for_each_block(figures.heap.id, [&](const recording::Block& held) {
      if (held.pending) return;
      const recording::Origin& origin = model.origin(held.block.origin);
      const std::uint32_t owner = owners.try_emplace(owner_key(origin), owners.size()).first->second;
      blocks.push_back({held.block.address, held.block.bytes, owner, static_cast<std::uint32_t>(held.block.origin),
                        origin.category});
    });
  }
  return blocks;
}

void EventEncoder::encode(recording::HoldersFound::Occasion occasion, const std::vector<HeldBlocks>& holders) {
  const recording::HeapModel& model = writer_.model();
  recording::HoldersFound found{.occasion = occasion};
  for (const HeldBlocks& holder : holders) {
    std::map<OwnerKey, recording::Holder> by_owner;
    for (const std::uint64_t address : holder.addresses) {
      const std::optional<recording::Allocated> block = live_block_at(model, address);
      if (!block) continue;
      recording::Holder& share = by_owner[owner_key(model.origin(block->origin))];
      if (share.blocks++ == 0) {
        share = {
            block->origin, 0, 1, holder_text(holder.name), holder_text(holder.description), holder_text(holder.chain)};
      }
      share.bytes += block->bytes;
    }
    for (auto& [owner, share] : by_owner) found.holders.push_back(std::move(share));
  }
  std::ranges::stable_sort(found.holders, std::greater{}, &recording::Holder::bytes);
  found.holders.resize(std::min(found.holders.size(), recording::max_list_length));
  writer_.add(std::move(found));
}

}  // namespace tidemark::events

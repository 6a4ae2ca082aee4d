#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/events.hpp"

#include "base/hash.hpp"
#include "frameworks/attribution/autograd.hpp"

namespace tidemark::frameworks::attribution {

/// Where the most recent autograd nodes were made. A newer node takes an older one's place. Lock-free.
class NodeOrigins {
 public:
  static constexpr std::size_t capacity = std::size_t{1} << 18;

  void file(NodeId node, Provenance origin) noexcept {
    slots_[index_of(node)].store({tag_of(node), origin}, std::memory_order_release);
  }

  /// 0 if the node was never filed, or has lost its place.
  Provenance find(NodeId node) const noexcept {
    const Slot slot = slots_[index_of(node)].load(std::memory_order_acquire);
    return slot.tag == tag_of(node) ? slot.origin : Provenance{};
  }

 private:
  struct alignas(std::uint64_t) Slot {
    std::uint32_t tag;
    Provenance origin;
  };

  // A thread's nodes lie side by side, so a pass walks through memory in order.
  static std::size_t index_of(NodeId node) noexcept {
    return (events::hash_of(node.thread) + node.sequence) % capacity;
  }
  static std::uint32_t tag_of(NodeId node) noexcept {
    return static_cast<std::uint32_t>(events::hash_of(node.thread, node.sequence / capacity));
  }

  std::array<std::atomic<Slot>, capacity> slots_{};
};

}  // namespace tidemark::frameworks::attribution

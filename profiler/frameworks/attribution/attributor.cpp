#include "frameworks/attribution/attributor.hpp"

#include <algorithm>
#include <new>
#include <optional>

#include "tidemark/saturating.hpp"

namespace tidemark::frameworks::attribution {
namespace {

/// More nodes than this in a row with no allocation are on the CPU, and filing them would hold up the allocator.
constexpr std::uint64_t max_nodes_filed_at_once = 4096;

}  // namespace

void Attributor::backward_began(events::FramePath call) noexcept {
  backward_call_.store(events::intern({.frames = call}), std::memory_order_release);
}

[[gnu::hot]] Provenance Attributor::attribute(const Autograd& autograd, Thread& thread,
                                              python::Position position) noexcept {
  const std::uint64_t made = autograd.nodes_made();
  const bool has_new_nodes = made != thread.nodes_filed;
  // An op may allocate several times.
  const bool is_in_op = has_new_nodes || (position.frames == thread.last_op && position.frames != events::FramePath{});
  thread.last_op = is_in_op ? position.frames : events::FramePath{};

  Circumstances now{.position = position};
  if (const int pass = autograd.pass(); pass != Autograd::no_pass) {
    now.is_in_backward = true;
    now.node_origin = origin_of_running_node(autograd, thread, pass);
  }
  if (now.is_in_backward || is_in_op || position.receiver != nullptr) now.category = Category::activations;
  thread.last_category = now.category;

  thread.last = provenance_of(now, thread.last);
  if (has_new_nodes) file_nodes(autograd, thread, made, thread.last);
  return thread.last;
}

// A loop comes by its provenances in the order in which they were numbered. So the thread's last and the one after it
// are tried first, which reads memory in order, where each table behind `work_out` would miss the CPU's caches.
inline Provenance Attributor::provenance_of(const Circumstances& now, Provenance last) noexcept {
  using events::strong_hash_of;
  using events::word_of;
  const std::uint64_t ids = (word_of(now.position.frames) << 32U) | word_of(now.node_origin);
  const std::uint64_t rest = (modules_.generation() << 9U) | (std::uint64_t{now.is_in_backward} << 8U) |
                             static_cast<std::uint8_t>(now.category);
  const std::uint64_t hash = strong_hash_of(strong_hash_of(ids, word_of(now.position.receiver)), rest);

  const auto index = static_cast<std::uint32_t>(last);
  if (std::atomic_ref{circumstances_[index]}.load(std::memory_order_acquire) == hash) return last;
  if (std::atomic_ref{circumstances_[index + 1]}.load(std::memory_order_acquire) == hash) return Provenance{index + 1};
  const Provenance provenance = work_out(now);
  std::atomic_ref{circumstances_[word_of(provenance)]}.store(hash, std::memory_order_release);
  return provenance;
}

[[gnu::cold, gnu::noinline]] Provenance Attributor::work_out(const Circumstances& now) noexcept {
  if (now.is_in_backward) return events::intern(in_backward(now.node_origin, now.position));
  return events::intern({now.position.frames, now.category, modules_.find(now.position.receiver)});
}

inline Provenance Attributor::origin_of_running_node(const Autograd& autograd, Thread& thread, int pass) noexcept {
  if (thread.pass != pass) thread.last_node = {};
  thread.pass = pass;
  const std::optional<NodeId> node = autograd.running_node();
  // AccumulateGrad runs as soon as its gradient has been computed, so it goes with the node before it.
  if (!node || node->sequence != NodeId::unnumbered) thread.last_node = node ? nodes_.find(*node) : Provenance{};
  return thread.last_node != Provenance{} ? thread.last_node : backward_call_.load(std::memory_order_acquire);
}

events::Attribution Attributor::in_backward(Provenance node_origin, python::Position position) noexcept {
  events::Attribution attribution = events::attribution_of(node_origin);
  attribution.category = Category::activations;
  try {
    const auto [frames, calls_module] = stacks_.join(attribution.frames, position.frames);
    attribution.frames = frames;
    if (calls_module) attribution.module = modules_.find(position.receiver);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the forward stack has the right line too
  }
  return attribution;
}

inline void Attributor::file_nodes(const Autograd& autograd, Thread& thread, std::uint64_t made,
                                   Provenance origin) noexcept {
  if (thread.id == 0) thread.id = autograd.thread();
  const std::uint64_t first = std::max(thread.nodes_filed, sub_sat(made, max_nodes_filed_at_once));
  for (std::uint64_t sequence = first; sequence < made; ++sequence) nodes_.file({thread.id, sequence}, origin);
  thread.nodes_filed = made;
}

}  // namespace tidemark::frameworks::attribution

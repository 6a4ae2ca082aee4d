#include "ordering/fence.hpp"

#include <algorithm>

namespace tidemark::detail {

Fence::~Fence() {
  device_.destroy_event(event_);
  for (const auto& [peer, event] : on_peers_) peer->destroy_event(event);
}

bool Fence::cover(const std::shared_ptr<Device>& peer) {
  on_peers_.push_back({peer, peer->create_event()});
  return peer->record_all(on_peers_.back().event);
}

bool Fence::is_done() const {
  return device_.is_done(event_) &&
         std::ranges::all_of(on_peers_, [](const PeerEvent& peer) { return peer.device->is_done(peer.event); });
}

void Fence::synchronize() const {
  device_.synchronize(event_);
  for (const auto& [peer, event] : on_peers_) peer->synchronize(event);
}

bool Fence::synchronize_within(std::chrono::nanoseconds timeout) const {
  return device_.synchronize_within(event_, timeout) && std::ranges::all_of(on_peers_, [&](const PeerEvent& peer) {
           return peer.device->synchronize_within(peer.event, timeout);
         });
}

void Fence::precede(StreamHandle stream) const {
  device_.wait(stream, event_);
  for (const auto& [peer, event] : on_peers_) device_.wait_for_peer(stream, *peer, event);
}

}  // namespace tidemark::detail

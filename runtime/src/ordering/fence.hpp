#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "tidemark/device.hpp"

#include "placement/span.hpp"

namespace tidemark::detail {

/// A recorded event, and the sync point that its timeline has passed once the event is done. One that covers a whole
/// context also has an event on each peer device that can reach the memory.
class Fence {
 public:
  Fence(Device& device, SyncPoint sync_point)
      : device_{device}, event_{device.create_event()}, sync_point_{sync_point} {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence();

  /// The one on its own device.
  EventHandle event() const { return event_; }
  SyncPoint sync_point() const { return sync_point_; }

  /// Also covers all the work that `peer` has queued. False if a capture there prevents that.
  bool cover(const std::shared_ptr<Device>& peer);

  bool is_done() const;
  void synchronize() const;
  /// False if it is not done in time.
  bool synchronize_within(std::chrono::nanoseconds timeout) const;
  /// Makes later work on a stream of its own device follow it.
  void precede(StreamHandle stream) const;

 private:
  struct PeerEvent {
    std::shared_ptr<Device> device;
    EventHandle event;
  };

  Device& device_;
  EventHandle event_;
  SyncPoint sync_point_;
  std::vector<PeerEvent> on_peers_;
};

/// Shared, so that a thread can wait on one with no lock held.
using Fences = std::vector<std::shared_ptr<const Fence>>;

}  // namespace tidemark::detail

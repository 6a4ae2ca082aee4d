#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "tidemark/events.hpp"

#include "relocation/relocation_context.hpp"
#include "relocation/ticker.hpp"

namespace tidemark::detail {

/// Measures what a framework's offloading costs, and adds that to the time for which overflow has held the program up.
///
/// The host runs ahead of the device, so its own clock says little. An event on each side of an action shows how long
/// the stream stood still, whether it was waiting for a copy or had run out of work. Nothing waits for those events: a
/// thread reads the finished ones each second, for as long as any are left. Thread-safe.
class StallTimer {
 public:
  explicit StallTimer(RelocationContext& context);

  // As those of FrameworkPool.
  void time(std::optional<StreamHandle> stream, const void* block, const std::function<void()>& action);
  /// Returns whether any are unfinished.
  bool collect() noexcept;

 private:
  class Timestamp {
   public:
    explicit Timestamp(Device& device) : device_{device}, event_{device.create_timing_event()} {}
    Timestamp(const Timestamp&) = delete;
    Timestamp& operator=(const Timestamp&) = delete;
    ~Timestamp() { device_.destroy_event(event_); }

    EventHandle event() const { return event_; }

   private:
    Device& device_;
    EventHandle event_;
  };

  struct Stall {
    Stall(Device& device, const events::Origin& its_owner) : start{device}, stop{device}, owner{its_owner} {}

    Timestamp start;
    Timestamp stop;
    events::Origin owner;
  };

  void time_on_stream(StreamHandle stream, const events::Origin& owner, const std::function<void()>& action);
  void count(const events::Origin& owner, std::chrono::duration<double> time) const;

  RelocationContext& context_;
  std::mutex mutex_;  // taken before the pool's lock
  std::list<Stall> unread_;
  Ticker ticker_;  // last, as it uses the rest
};

}  // namespace tidemark::detail

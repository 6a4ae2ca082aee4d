#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/device.hpp"

#include "core/op_name.hpp"

namespace tidemark::ops {

/// Times ops on one device with pairs of events. It never waits for an event: a pair is read once a later op, or a
/// request for the figures, finds it complete. Thread-safe.
class DeviceTimer {
 private:
  /// Owns its events.
  struct EventPair {
    explicit EventPair(Device& owner);
    EventPair(const EventPair&) = delete;
    EventPair& operator=(const EventPair&) = delete;
    ~EventPair();

    Device& device;
    EventHandle start;
    EventHandle stop{};
    std::string_view op;
  };

 public:
  /// While this many are unread, further calls go untimed.
  static constexpr std::size_t max_pending = 16'384;

  /// One op's time on a stream that is not capturing, from construction until `stop`. If it is never stopped, nothing
  /// is recorded.
  class Measurement {
   public:
    Measurement(DeviceTimer& timer, const OpName& op, StreamHandle stream);
    void restart();
    void stop();

   private:
    DeviceTimer& timer_;
    StreamHandle stream_;
    std::list<EventPair> pair_;  ///< one, or none if the op cannot be timed
  };

  struct Figures {
    std::vector<CallStats> ops;
    std::uint64_t dropped;
  };

  explicit DeviceTimer(Device& device) : device_{device} {}

  Figures figures();

 private:
  /// Moves a pending pair to the spare ones if it is done. It needs the lock.
  void resolve(std::list<EventPair>::iterator pair);

  Device& device_;
  std::mutex mutex_;
  std::list<EventPair> pending_;  ///< the oldest first
  std::list<EventPair> spare_;
  std::map<std::string_view, DurationTally> times_;
  std::uint64_t dropped_ = 0;
};

}  // namespace tidemark::ops

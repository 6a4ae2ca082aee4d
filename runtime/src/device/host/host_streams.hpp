#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tidemark/device.hpp"

#include "device/host/work_queues.hpp"

namespace tidemark::detail {

/// A host device's streams and events: handles for work queues and for marks in them. The functions are Device's,
/// except that all of them throw SystemError for a handle that is not live.
class HostStreams {
 public:
  explicit HostStreams(std::string device_name) : device_name_{std::move(device_name)} {}

  StreamHandle create_stream();
  void destroy_stream(StreamHandle stream);
  std::uint64_t stream_id(StreamHandle stream) { return static_cast<std::uint64_t>(queue_of(stream)); }
  bool is_idle(StreamHandle stream) { return queues_.is_done(queues_.mark(queue_of(stream))); }
  void synchronize(StreamHandle stream) { queues_.wait(queues_.mark(queue_of(stream))); }
  void synchronize_all() { queues_.wait(queues_.mark()); }
  void enqueue(std::function<void()> work, StreamHandle stream) { queues_.push(queue_of(stream), std::move(work)); }

  EventHandle create_event();
  EventHandle create_timing_event();
  void destroy_event(EventHandle event);
  void record(EventHandle event, StreamHandle stream);
  void record_all(EventHandle event) { set_mark(event, queues_.mark()); }
  bool is_done(EventHandle event) { return queues_.is_done(mark_of(event)); }
  void wait(StreamHandle stream, EventHandle event);
  void wait_for_peer(StreamHandle stream, HostStreams& peer, EventHandle event);
  void synchronize(EventHandle event) { queues_.wait(mark_of(event)); }
  std::chrono::duration<double> elapsed(EventHandle from, EventHandle to);

 private:
  using Time = std::chrono::steady_clock::time_point;

  WorkQueues::Id queue_of(StreamHandle stream);
  WorkQueues::Mark mark_of(EventHandle event);
  void set_mark(EventHandle event, WorkQueues::Mark mark);
  void require(bool is_live, const char* what) const;

  std::string device_name_;
  WorkQueues::Id default_queue_ = WorkQueues::new_id();
  WorkQueues queues_;

  std::mutex mutex_;  ///< for the handles below; never held while waiting
  std::unordered_map<StreamHandle, WorkQueues::Id> streams_;
  std::vector<StreamHandle> spare_handles_;
  std::uintptr_t last_stream_ = static_cast<std::uintptr_t>(StreamHandle::per_thread);
  std::unordered_map<EventHandle, WorkQueues::Mark> events_;
  /// For timing events. Each recording has a cell of its own, which the stream fills when it gets there.
  std::unordered_map<EventHandle, std::shared_ptr<Time>> times_;
  std::uintptr_t last_event_ = 0;
};

}  // namespace tidemark::detail

#include "device/host/host_streams.hpp"

#include <future>
#include <memory>

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::detail {

StreamHandle HostStreams::create_stream() {
  const std::scoped_lock lock{mutex_};
  // CUDA reuses a handle at once. So does this, or code that mistakes a handle for an identity would work here.
  if (spare_handles_.empty()) spare_handles_.push_back(StreamHandle{++last_stream_});
  const StreamHandle stream = spare_handles_.back();
  streams_.emplace(stream, WorkQueues::new_id());
  spare_handles_.pop_back();
  return stream;
}

void HostStreams::destroy_stream(StreamHandle stream) {
  const std::scoped_lock lock{mutex_};
  require(streams_.erase(stream) == 1, "stream");
  spare_handles_.push_back(stream);
}

EventHandle HostStreams::create_event() {
  const std::scoped_lock lock{mutex_};
  const EventHandle event{++last_event_};
  events_.emplace(event, WorkQueues::Mark{});
  return event;
}

EventHandle HostStreams::create_timing_event() {
  const EventHandle event = create_event();
  const std::scoped_lock lock{mutex_};
  times_.emplace(event, nullptr);
  return event;
}

void HostStreams::destroy_event(EventHandle event) {
  const std::scoped_lock lock{mutex_};
  require(events_.erase(event) == 1, "event");
  times_.erase(event);
}

void HostStreams::record(EventHandle event, StreamHandle stream) {
  const WorkQueues::Id queue = queue_of(stream);
  std::shared_ptr<Time> time;
  {
    const std::scoped_lock lock{mutex_};
    if (const auto timed = times_.find(event); timed != times_.end()) time = timed->second = std::make_shared<Time>();
  }
  if (time != nullptr) queues_.push(queue, [time] { *time = std::chrono::steady_clock::now(); });
  set_mark(event, queues_.mark(queue));
}

std::chrono::duration<double> HostStreams::elapsed(EventHandle from, EventHandle to) {
  const auto time_of = [&](EventHandle event) {
    const bool done = is_done(event);
    const std::scoped_lock lock{mutex_};
    require(done && times_.contains(event) && times_.at(event) != nullptr, "finished timing event");
    return *times_.at(event);
  };
  return time_of(to) - time_of(from);
}

void HostStreams::wait(StreamHandle stream, EventHandle event) {
  const WorkQueues::Id queue = queue_of(stream);
  const WorkQueues::Mark mark = mark_of(event);
  if (!queues_.is_done(mark)) queues_.push(queue, [this, mark] { queues_.wait(mark); });
}

void HostStreams::wait_for_peer(StreamHandle stream, HostStreams& peer, EventHandle event) {
  const WorkQueues::Id queue = queue_of(stream);
  const WorkQueues::Mark mark = peer.mark_of(event);
  if (peer.queues_.is_done(mark)) return;
  // The peer does the waiting and sends word. It finishes its work before it closes, so nothing here refers to it.
  const auto passed = std::make_shared<std::promise<void>>();
  const std::shared_future word = passed->get_future().share();
  peer.queues_.push(WorkQueues::new_id(), [&peer, mark, passed] {
    peer.queues_.wait(mark);
    passed->set_value();
  });
  queues_.push(queue, [word] { word.wait(); });
}

WorkQueues::Id HostStreams::queue_of(StreamHandle stream) {
  if (stream == StreamHandle::process_default) return default_queue_;
  if (stream == StreamHandle::per_thread) {
    // It has no destructor, so the destructors of other thread-locals may still use it.
    thread_local const WorkQueues::Id own_queue = WorkQueues::new_id();
    return own_queue;
  }
  const std::scoped_lock lock{mutex_};
  require(streams_.contains(stream), "stream");
  return streams_.at(stream);
}

WorkQueues::Mark HostStreams::mark_of(EventHandle event) {
  const std::scoped_lock lock{mutex_};
  require(events_.contains(event), "event");
  return events_.at(event);
}

void HostStreams::set_mark(EventHandle event, WorkQueues::Mark mark) {
  const std::scoped_lock lock{mutex_};
  require(events_.contains(event), "event");
  events_.at(event) = mark;
}

void HostStreams::require(bool is_live, const char* what) const {
  if (!is_live) throw SystemError{fmt::format("{}: no such {}", device_name_, what)};
}

}  // namespace tidemark::detail

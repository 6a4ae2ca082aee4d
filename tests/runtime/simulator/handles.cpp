#include "runtime/simulator/handles.hpp"

#include <atomic>

namespace tidemark::test {

StreamHandle Handles::create_stream() {
  if (spare_handles_.empty()) spare_handles_.push_back(StreamHandle{++last_stream_});
  const StreamHandle handle = spare_handles_.back();
  spare_handles_.pop_back();
  streams_[handle] = StreamId{++last_id_};
  return handle;
}

std::optional<StreamId> Handles::destroy_stream(StreamHandle stream) {
  if (const auto live = streams_.extract(stream)) {
    spare_handles_.push_back(stream);
    return live.mapped();
  }
  violations_.add("destroy_stream on a stream that was destroyed or never created");
  return std::nullopt;
}

StreamId Handles::stream(StreamHandle handle, const char* call) {
  if (handle == StreamHandle::process_default) return first_id();
  if (handle == StreamHandle::per_thread) return own_stream();
  if (const auto found = streams_.find(handle); found != streams_.end()) return found->second;
  violations_.add("{} on a stream that was destroyed or never created", call);
  return StreamId{++last_id_};
}

EventHandle Handles::create_event() { return events_.try_emplace(EventHandle{++last_event_}).first->first; }

void Handles::destroy_event(EventHandle event) {
  if (events_.erase(event) == 0) violations_.add("destroy_event on an event that was destroyed or never created");
}

Clock& Handles::event(EventHandle handle, const char* call) {
  if (const auto found = events_.find(handle); found != events_.end()) return found->second;
  violations_.add("{} on an event that was destroyed or never created", call);
  no_event_.clear();
  return no_event_;
}

void Handles::list_leaks(std::vector<std::string>& leaks) const {
  note_leak(leaks, events_.size(), "event");
  note_leak(leaks, streams_.size(), "stream");
}

StreamId Handles::own_stream() {
  // A std::thread::id would pass to a later thread.
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t thread = ++threads;
  if (!stream_of_thread_.contains(thread)) stream_of_thread_[thread] = StreamId{++last_id_};
  return stream_of_thread_[thread];
}

}  // namespace tidemark::test

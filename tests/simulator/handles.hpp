#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/device.hpp"

#include "simulator/timeline.hpp"
#include "simulator/violations.hpp"

namespace tidemark::test {

/// What a simulator's stream and event handles stand for. One that is not live is a violation by `call`, which then
/// gets a new stream or a new event to work on.
class Handles {
 public:
  explicit Handles(Violations& violations) : violations_{violations} {}

  StreamHandle create_stream();
  /// Returns the id that it had, if it was live.
  std::optional<StreamId> destroy_stream(StreamHandle stream);
  /// Ids count streams in order of creation or first use, from 0 for the process's default one.
  StreamId stream(StreamHandle handle, const char* call);

  EventHandle create_event();
  void destroy_event(EventHandle event);
  Clock& event(EventHandle handle, const char* call);

  void list_leaks(std::vector<std::string>& leaks) const;

 private:
  StreamId own_stream();

  Violations& violations_;
  std::uint64_t last_id_ = 0;
  std::map<StreamHandle, StreamId> streams_;
  std::vector<StreamHandle> spare_handles_;
  std::uintptr_t last_stream_ = static_cast<std::uintptr_t>(StreamHandle::per_thread);
  std::map<std::uint64_t, StreamId> stream_of_thread_;
  std::map<EventHandle, Clock> events_;
  std::uintptr_t last_event_ = 0;
  Clock no_event_;
};

}  // namespace tidemark::test

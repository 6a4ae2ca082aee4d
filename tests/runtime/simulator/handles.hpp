#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/device.hpp"

#include "runtime/simulator/scheduler.hpp"
#include "runtime/simulator/violations.hpp"

namespace tidemark::test {

/// What a simulator's stream and event handles stand for. One that is not live is a violation by `call`, which then
/// gets a new stream or a new event to work on.
class Handles {
 public:
  Handles(std::size_t ordinal, Violations& violations) : violations_{violations}, first_id_{ordinal * ids_per_device} {}

  StreamHandle create_stream();
  /// Returns the id that it had, if it was live.
  std::optional<StreamId> destroy_stream(StreamHandle stream);
  /// Ids count streams in order of creation or first use, from the process's default one.
  StreamId stream(StreamHandle handle, const char* call);
  /// No peer has an id from the first of these up to the second.
  StreamId first_id() const { return StreamId{first_id_}; }
  StreamId end_id() const { return StreamId{first_id_ + ids_per_device}; }

  EventHandle create_event();
  void destroy_event(EventHandle event);
  Clock& event(EventHandle handle, const char* call);

  void list_leaks(std::vector<std::string>& leaks) const;

 private:
  static constexpr std::uint64_t ids_per_device = 1'000'000'000;

  StreamId own_stream();

  Violations& violations_;
  std::uint64_t first_id_;
  std::uint64_t last_id_ = first_id_;
  std::map<StreamHandle, StreamId> streams_;
  std::vector<StreamHandle> spare_handles_;
  std::uintptr_t last_stream_ = static_cast<std::uintptr_t>(StreamHandle::per_thread);
  std::map<std::uint64_t, StreamId> stream_of_thread_;
  std::map<EventHandle, Clock> events_;
  std::uintptr_t last_event_ = 0;
  Clock no_event_;
};

}  // namespace tidemark::test

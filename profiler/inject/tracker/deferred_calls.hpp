#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <variant>

#include "tidemark/events/backlog.hpp"

#include "inject/tracker/driver_call.hpp"

// The calls that a program may make for every tensor. Its threads only note these, with all that cannot be found out
// later, and the tracker's tables are updated from a Backlog.
namespace tidemark::inject {

/// As much of an Origin as a driver call has.
struct CallSite {
  Label library;
  ScopePath scope{};
  Provenance provenance{};

  static CallSite of(const events::Origin& origin) { return {origin.label, origin.scope, origin.provenance}; }
  events::Origin origin() const { return {.label = library, .where = {}, .scope = scope, .provenance = provenance}; }
};

struct ReleaseNote {
  Address address = 0;
  std::uint64_t ticket = 0;  ///< as the call began
};

struct AllocationNote {
  PoolAllocation call;
  CallSite site;
  std::uint64_t ticket = 0;  ///< the block's own
  int device = 0;
  bool self_reported = false;
};

struct CopyNote {
  Copy copy;
  Handle stream = 0;
  CallSite site;
  events::Stopwatch stopwatch;
  std::chrono::nanoseconds duration{};  ///< its share of its call's
  std::uint64_t ticket = 0;             ///< as the call began
  std::uint32_t steps = 0;              ///< that the program had ended
  int device = 0;
};

/// The notes that a tracker has yet to enter, and the lock on its state. Thread-safe.
class DeferredCalls {
 public:
  using Note = std::variant<ReleaseNote, AllocationNote, CopyNote>;

  /// Exclusive access to a state that has all the notes from before `moment()`.
  struct Access {
    events::Backlog<Note>::Interruption interruption;
    std::scoped_lock<std::mutex> lock;

    events::Moment moment() const noexcept { return interruption.moment(); }
  };

  /// `enter` is called with the lock held.
  explicit DeferredCalls(std::function<void(const Note&)> enter)
      : backlog_{[this, enter = std::move(enter)](const Note& note) {
          const std::scoped_lock lock{state_mutex_};
          enter(note);
        }} {}

  /// Do not call it with the lock held. Throws std::bad_alloc.
  void add(const Note& note) {
    const std::scoped_lock lock{adding_mutex_};
    backlog_.add(note);
  }

  [[nodiscard]] Access access() { return {backlog_.interrupt(), std::scoped_lock{state_mutex_}}; }
  /// Locks the state for reading, as it is: the latest notes may be missing from it.
  [[nodiscard]] std::scoped_lock<std::mutex> peek() { return std::scoped_lock{state_mutex_}; }

 private:
  std::mutex adding_mutex_;
  events::Backlog<Note> backlog_;
  std::mutex state_mutex_;  ///< apart from the first, as the recorder's thread takes it for each note
};

}  // namespace tidemark::inject

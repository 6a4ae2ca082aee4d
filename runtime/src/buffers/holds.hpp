#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/spin_lock.hpp"
#include "buffers/coherence.hpp"
#include "placement/span.hpp"

namespace tidemark::detail {

/// The system's id of the calling thread.
int this_thread_id();

/// An open access or pin, or what somebody wants to do to a buffer.
struct Hold {
  enum class Kind : std::uint8_t {
    read,
    write,
    pin,
    copy,  ///< a prefetch: it reads, but not on the caller's stream
    move,  ///< takes memory away
  };

  Kind kind{};
  Side side{};
  std::optional<StreamHandle> stream;  ///< nothing for the host
  SyncPoint sync_point;
  int thread = this_thread_id();
  std::uint64_t ticket = 0;
};

/// What is open on one buffer. Events cannot order anything after an open access, as its work is not all queued yet, so
/// a conflict has to wait for it to close. The buffer's lock guards this.
class Holds {
 public:
  const std::vector<Hold>& all() const { return holds_; }
  bool any_pin() const { return std::ranges::find(holds_, Hold::Kind::pin, &Hold::kind) != holds_.end(); }
  bool any_access() const { return conflict({.kind = Hold::Kind::move}) != nullptr; }

  const Hold* conflict(const Hold& wanted) const {
    const auto found = std::ranges::find_if(holds_, [&](const Hold& open) { return conflicts(open, wanted); });
    return found != holds_.end() ? &*found : nullptr;
  }

  /// Waits until something closes. False at once if `blocker` never would, because its thread is this one or is waiting
  /// for this one.
  bool wait(std::unique_lock<SpinLock>& lock, const Hold& blocker);

  /// Returns its ticket, which is never 0.
  std::uint64_t add(const Hold& hold) { return holds_.emplace_back(hold).ticket = ++tickets_; }

  Hold remove(std::uint64_t ticket) {
    Hold& entry = *std::ranges::find(holds_, ticket, &Hold::ticket);
    const Hold hold = std::exchange(entry, holds_.back());
    holds_.pop_back();
    if (waiters_ != 0) [[unlikely]] {
      wake_waiters();
    }
    return hold;
  }

 private:
  static bool conflicts(const Hold& open, const Hold& wanted) {
    using enum Hold::Kind;
    if (open.kind == pin) return false;
    if (wanted.kind == move) return true;
    if (wanted.kind == copy) return open.kind == write;
    // One thread's work in one place is in order already, which is what lets an op work in place.
    return (open.kind == write || wanted.kind == write) &&
           (open.thread != wanted.thread || open.stream != wanted.stream);
  }

  void wake_waiters();

  std::vector<Hold> holds_;
  std::uint64_t tickets_ = 0;
  unsigned waiters_ = 0;
};

}  // namespace tidemark::detail

#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/spin_lock.hpp"
#include "buffers/coherence.hpp"
#include "placement/span.hpp"

namespace tidemark::detail {

/// The operating system's id of the calling thread.
int this_thread_id();

/// An access or a pin that is open on a buffer. It also describes a requested operation, to be checked for conflicts.
struct OpenAccess {
  enum class Kind : std::uint8_t {
    read,
    write,
    pin,
    copy,  ///< a prefetch: it reads, but not on the caller's stream
    move,  ///< a spill or a relocation, which takes the memory away
  };

  Kind kind{};
  Side side{};
  std::optional<StreamHandle> stream;  ///< nothing for the host
  SyncPoint sync_point;
  int thread = this_thread_id();
  bool is_captured = false;  ///< whether its work goes into a graph, and not onto the stream
  std::uint64_t ticket = 0;
};

constexpr OpenAccess::Kind access_kind_for(Intent intent) {
  return intent == Intent::read ? OpenAccess::Kind::read : OpenAccess::Kind::write;
}

/// The accesses and pins that are open on one buffer. Guarded by the buffer's lock.
///
/// More work may still be queued under an open access, so no event can order anything after it. A conflicting request
/// must therefore block until the access closes.
class OpenAccessList {
 public:
  const std::vector<OpenAccess>& all() const { return accesses_; }
  bool any_pin() const {
    return std::ranges::find(accesses_, OpenAccess::Kind::pin, &OpenAccess::kind) != accesses_.end();
  }
  bool any_write() const { return conflict({.kind = OpenAccess::Kind::copy}) != nullptr; }
  bool any_on_host() const {
    return std::ranges::any_of(
        accesses_, [](const OpenAccess& open) { return open.kind != OpenAccess::Kind::pin && !open.stream; });
  }
  bool any_access() const { return conflict({.kind = OpenAccess::Kind::move}) != nullptr; }

  const OpenAccess* conflict(const OpenAccess& wanted) const {
    const auto found = std::ranges::find_if(accesses_, [&](const OpenAccess& open) { return conflicts(open, wanted); });
    return found != accesses_.end() ? &*found : nullptr;
  }

  /// Blocks until an access closes. Returns false at once if waiting for `blocker` would deadlock, because its thread
  /// is the calling thread or is waiting for the calling thread.
  bool wait(std::unique_lock<SpinLock>& lock, const OpenAccess& blocker);

  /// Adds an access and returns its ticket, which is never 0.
  std::uint64_t add(const OpenAccess& access) { return accesses_.emplace_back(access).ticket = ++tickets_; }

  OpenAccess& find(std::uint64_t ticket) { return *std::ranges::find(accesses_, ticket, &OpenAccess::ticket); }

  /// `entry` is from `find`.
  void remove(OpenAccess& entry) {
    if (&entry != &accesses_.back()) entry = accesses_.back();
    accesses_.pop_back();
    if (waiters_ != 0) [[unlikely]] {
      wake_waiters();
    }
  }

 private:
  static bool conflicts(const OpenAccess& open, const OpenAccess& wanted) {
    using enum OpenAccess::Kind;
    if (open.kind == pin) return false;
    if (wanted.kind == move) return true;
    if (wanted.kind == copy) return open.kind == write;
    // One thread's accesses on one stream, or on the host, are ordered already. That lets an op work in place.
    return (open.kind == write || wanted.kind == write) &&
           (open.thread != wanted.thread || open.stream != wanted.stream);
  }

  void wake_waiters();

  std::vector<OpenAccess> accesses_;
  std::uint64_t tickets_ = 0;
  unsigned waiters_ = 0;
};

}  // namespace tidemark::detail

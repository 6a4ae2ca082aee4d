#pragma once

#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/system.hpp"

namespace tidemark::launcher {

/// Carries trivially copyable values between a parent and its forked child, until an exec. All but the constructor is
/// async-signal-safe.
class Channel {
 public:
  Channel() { events::require_success(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends_.data())); }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() {
    for (const int end : ends_) {
      if (end >= 0) close(end);
    }
  }

  /// As fork, and leaves each process its own end. Throws SystemError.
  pid_t fork() {
    const pid_t child = ::fork();
    events::require_success(child);
    if (child == 0) std::swap(ends_[0], ends_[1]);
    close(std::exchange(ends_[1], -1));
    return child;
  }

  void send(const auto& value) const { ::send(ends_[0], &value, sizeof value, MSG_NOSIGNAL); }

  /// Returns whether `receive` would not block, after waiting at most `timeout` for that.
  bool is_ready_within(std::chrono::milliseconds timeout) const {
    pollfd end{.fd = ends_[0], .events = POLLIN};
    return poll(&end, 1, static_cast<int>(timeout.count())) > 0;
  }

  /// Waits. Nothing once the other end is closed.
  template <class Value>
  std::optional<Value> receive() const {
    Value value{};
    const ssize_t size = TEMP_FAILURE_RETRY(recv(ends_[0], &value, sizeof value, 0));
    return std::cmp_equal(size, sizeof value) ? std::optional{value} : std::nullopt;
  }

 private:
  std::array<int, 2> ends_{-1, -1};
};

}  // namespace tidemark::launcher

#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include <poll.h>

#include "base/system.hpp"
#include "recorder/output.hpp"

namespace tidemark::events {

/// Acts on a line that a viewer has sent, newline included. It runs on the recorder's thread, so it must not block.
using RequestCallback = void (*)(std::string_view line) noexcept;

/// A connection to somebody who is watching. If too much is waiting for one, that is dropped; once it is reading again,
/// it starts afresh from a checkpoint.
class ViewerConnection final : public Output {
 public:
  /// Beyond the size of a checkpoint.
  static constexpr std::size_t max_backlog = std::size_t{8} << 20;

  /// Takes over the connection, which does not block.
  ViewerConnection(int connection, bool stacks, RequestCallback on_request);

  bool is_own_user() const;
  bool has_backlog() const { return !is_closed() && !backlog_.empty(); }
  bool wants_checkpoint() const override { return !is_following() && backlog_.empty(); }

  /// When it was last seen to have read all that it had been sent. The earliest time of all, if it never has.
  std::chrono::steady_clock::time_point caught_up_at() const { return caught_up_at_; }

  /// What to wait for, and what to do when it has come.
  pollfd interest() const;
  void handle(const pollfd& happened);

 private:
  void put(const recording::Chunk& chunk) override;
  void send_backlog();
  void read_request();
  bool has_read_all() const;

  Descriptor connection_;
  RequestCallback on_request_;
  std::optional<std::string> request_{std::in_place};  // so far; nothing once no more is read
  std::deque<std::string> backlog_;
  std::size_t sent_ = 0;  // of the first
  std::size_t backlog_bytes_ = 0;
  std::size_t checkpoint_bytes_ = 0;  // of the latest
  std::size_t largest_checkpoint_ = 0;
  std::chrono::steady_clock::time_point caught_up_at_ = std::chrono::steady_clock::time_point::min();
};

}  // namespace tidemark::events

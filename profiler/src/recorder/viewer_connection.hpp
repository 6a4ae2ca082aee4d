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

/// An output that sends chunks to a live viewer. If the viewer reads too slowly, its backlog is dropped. Once the
/// viewer is reading again, it restarts from a new checkpoint.
class ViewerConnection final : public Output {
 public:
  /// The most unsent bytes that are kept, in addition to the size of a checkpoint.
  static constexpr std::size_t max_backlog = std::size_t{8} << 20;

  /// Takes ownership of `connection`, a non-blocking socket.
  ViewerConnection(int connection, bool stacks, RequestCallback on_request);

  bool is_own_user() const;
  bool has_backlog() const { return !is_closed() && !backlog_.empty(); }
  bool wants_checkpoint() const override { return !is_following() && backlog_.empty(); }

  /// When the viewer was last seen to have read everything sent to it, or time_point::min() if it never has.
  std::chrono::steady_clock::time_point caught_up_at() const { return caught_up_at_; }

  /// The events to poll for. Pass the result of the poll to `handle`.
  pollfd interest() const;
  void handle(const pollfd& happened);

 private:
  void put(const recording::Chunk& chunk) override;
  void send_backlog();
  void read_request();
  bool has_read_all() const;

  Descriptor connection_;
  RequestCallback on_request_;
  std::optional<std::string> request_{std::in_place};  // the line so far; nullopt once reading stops
  std::deque<std::string> backlog_;
  std::size_t sent_ = 0;  // bytes of the first chunk in the backlog
  std::size_t backlog_bytes_ = 0;
  std::size_t checkpoint_bytes_ = 0;  // the size of the latest checkpoint
  std::size_t largest_checkpoint_ = 0;
  std::chrono::steady_clock::time_point caught_up_at_ = std::chrono::steady_clock::time_point::min();
};

}  // namespace tidemark::events

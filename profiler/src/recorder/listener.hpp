#pragma once

#include <chrono>
#include <filesystem>
#include <memory>

#include <poll.h>

#include "base/system.hpp"
#include "recorder/viewer_connection.hpp"

namespace tidemark::events {

/// The Unix socket on which viewers attach to this process: PID.socket in socket_folder(). The destructor removes the
/// file.
class Listener {
 public:
  /// Throws InvalidInput, naming the path and the cause.
  static std::unique_ptr<Listener> open(bool stacks, RequestCallback on_request);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const std::filesystem::path& path() const { return path_; }
  pollfd interest() const;
  /// Accepts a connection. Null if none is pending, or if the peer is another user.
  std::unique_ptr<ViewerConnection> accept();

 private:
  Listener(std::filesystem::path path, bool stacks, RequestCallback on_request);

  std::filesystem::path path_;
  bool stacks_;
  RequestCallback on_request_;
  Descriptor socket_;
  std::chrono::steady_clock::time_point paused_until_;
};

}  // namespace tidemark::events

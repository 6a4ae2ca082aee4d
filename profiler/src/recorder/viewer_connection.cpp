#include "recorder/viewer_connection.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace tidemark::events {

ViewerConnection::ViewerConnection(int connection, bool stacks, RequestCallback on_request)
    : Output{stacks}, connection_{connection}, on_request_{on_request} {
  backlog_bytes_ = backlog_.emplace_back(recording::stream_header()).size();
}

bool ViewerConnection::is_own_user() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

pollfd ViewerConnection::interest() const {
  // A hang-up is reported unasked.
  return {.fd = connection_.get(),
          .events = static_cast<short>((has_backlog() ? POLLOUT : 0) | (request_ ? POLLIN : 0))};
}

void ViewerConnection::handle(const pollfd& happened) {
  if ((happened.revents & POLLIN) != 0) read_request();
  if ((happened.revents & (POLLHUP | POLLERR)) != 0) close();
  if (has_read_all()) caught_up_at_ = std::chrono::steady_clock::now();
  send_backlog();
}

bool ViewerConnection::has_read_all() const {
  int unread = 0;
  return backlog_.empty() && ioctl(connection_.get(), SIOCOUTQ, &unread) == 0 && unread == 0;
}

void ViewerConnection::read_request() {
  if (!request_) return;
  std::array<char, 32> bytes{};
  const ssize_t count = recv(connection_.get(), bytes.data(), bytes.size() - request_->size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count > 0) request_->append(bytes.data(), static_cast<std::size_t>(count));
  const std::size_t end = request_->find('\n');
  if (end != std::string::npos) on_request_(std::string_view{*request_}.substr(0, end + 1));
  if (end != std::string::npos || count <= 0 || request_->size() == bytes.size()) request_.reset();
}

void ViewerConnection::put(const recording::Chunk& chunk) {
  if (chunk.kind == recording::ChunkKind::checkpoint_start) checkpoint_bytes_ = 0;
  if (chunk.kind != recording::ChunkKind::events) checkpoint_bytes_ += chunk.bytes.size();
  largest_checkpoint_ = std::max(largest_checkpoint_, checkpoint_bytes_);

  if (backlog_bytes_ > max_backlog + largest_checkpoint_) {
    // The first may have been sent in part. Until the rest of it has gone, no checkpoint is wanted.
    backlog_.resize(1);
    backlog_bytes_ = backlog_.front().size();
    return fall_behind();
  }
  backlog_bytes_ += backlog_.emplace_back(chunk.bytes).size();
  send_backlog();
}

void ViewerConnection::send_backlog() {
  while (has_backlog()) {
    const std::string& first = backlog_.front();
    const ssize_t sent = send(connection_.get(), first.data() + sent_, first.size() - sent_, MSG_NOSIGNAL);
    if (sent < 0) {
      if (errno != EAGAIN) close();
      return;
    }
    sent_ += static_cast<std::size_t>(sent);
    if (sent_ < first.size()) continue;
    backlog_bytes_ -= std::exchange(sent_, 0);
    backlog_.pop_front();
  }
}

}  // namespace tidemark::events

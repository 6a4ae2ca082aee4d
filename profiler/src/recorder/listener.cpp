#include "recorder/listener.hpp"

#include <cerrno>
#include <utility>

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/units.hpp"

#include "base/sockets.hpp"

namespace tidemark::events {

std::unique_ptr<Listener> Listener::open(bool stacks, RequestCallback on_request) {
  std::error_code keep_as_given;
  const std::filesystem::path name = recording::socket_folder() / fmt::format("{}.socket", getpid());
  try {
    return std::unique_ptr<Listener>{
        new Listener{std::filesystem::current_path(keep_as_given) / name, stacks, on_request}};
  } catch (const SystemError& error) {
    throw InvalidInput{fmt::format("cannot let viewers attach at {}: {}", quote(name.string()), error.what())};
  }
}

Listener::Listener(std::filesystem::path path, bool stacks, RequestCallback on_request)
    : path_{std::move(path)},
      stacks_{stacks},
      on_request_{on_request},
      socket_{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
  const sockaddr_un address = address_of(path_);
  prepare_folder(path_.parent_path());

  // An earlier process with this id may have been killed.
  std::error_code absent;
  if (std::filesystem::is_socket(path_, absent)) unlink(path_.c_str());
  require_success(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
  // Nobody can connect before the second of these.
  if (chmod(path_.c_str(), S_IRUSR | S_IWUSR) != 0 || listen(socket_.get(), SOMAXCONN) != 0) {
    const std::string cause = last_error();
    unlink(path_.c_str());
    throw SystemError{cause};
  }
}

Listener::~Listener() { unlink(path_.c_str()); }

pollfd Listener::interest() const {
  return {.fd = std::chrono::steady_clock::now() < paused_until_ ? -1 : socket_.get(), .events = POLLIN};
}

std::unique_ptr<ViewerConnection> Listener::accept() {
  const int connection = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (connection < 0) {
    // If descriptors have run out, the connection stays pending and would wake this thread in a busy loop.
    if (errno != EAGAIN) paused_until_ = std::chrono::steady_clock::now() + std::chrono::milliseconds{500};
    return nullptr;
  }
  auto viewer = std::make_unique<ViewerConnection>(connection, stacks_, on_request_);
  return viewer->is_own_user() ? std::move(viewer) : nullptr;
}

}  // namespace tidemark::events

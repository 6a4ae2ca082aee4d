#include "metrics/server.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include <CivetServer.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "tidemark/error.hpp"

namespace tidemark {
namespace {

/// Each thread of an Exposer makes the whole process ignore SIGPIPE as it starts, which this undoes. The threads also
/// inherit its mask, so they neither die of a closed connection nor take a signal meant for the application.
class SignalShield {
 public:
  SignalShield() {
    sigaction(SIGPIPE, nullptr, &pipe_action_);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask_);
  }
  SignalShield(const SignalShield&) = delete;
  SignalShield& operator=(const SignalShield&) = delete;
  ~SignalShield() {
    sigaction(SIGPIPE, &pipe_action_, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  struct sigaction pipe_action_{};
  sigset_t mask_{};
};

constexpr std::size_t worker_count = 2;
constinit std::atomic<std::size_t> threads_to_start{0};  // for one server at a time, under server_mutex

void* count_started_thread(const mg_context* /*server*/, int /*role*/) {
  --threads_to_start;
  return nullptr;
}

/// Gives up in the end, as the server does not report a thread that it failed to create.
void wait_for_threads() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{10};
  while (threads_to_start > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

std::unique_ptr<prometheus::Exposer> start_exposer(const Address& address) {
  const SignalShield shield;
  CivetCallbacks callbacks;
  callbacks.init_thread = count_started_thread;
  threads_to_start = worker_count + 1;  // one more accepts the connections
  try {
    auto exposer = std::make_unique<prometheus::Exposer>(address.text(), worker_count, &callbacks);
    wait_for_threads();
    return exposer;
  } catch (const std::runtime_error&) {  // whose text names neither the address nor the cause
    throw InvalidInput{"cannot serve metrics on " + address.text() +
                       ": the port is taken or not allowed, or the host is not this machine"};
  }
}

bool is_bound_to(int descriptor, std::uint16_t port) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 name{};
  socklen_t size = sizeof name;
  return getsockname(descriptor, reinterpret_cast<sockaddr*>(&name), &size) == 0 &&
         (name.sin6_family == AF_INET || name.sin6_family == AF_INET6) && ntohs(name.sin6_port) == port;
}

bool is_listening(int descriptor) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

/// The descriptors of this process that listen on `port`, at any host.
std::set<int> listeners(std::uint16_t port) {
  std::set<int> found;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    const int descriptor = std::stoi(entry.path().filename());
    if (is_listening(descriptor) && is_bound_to(descriptor, port)) found.insert(descriptor);
  }
  return found;
}

}  // namespace

Server::Server(const Address& address, std::shared_ptr<prometheus::Collectable> collector)
    : collector_{std::move(collector)}, address_{address} {
  // An Exposer does not show its socket, so it is known by being new on that port.
  const std::set<int> others = listeners(address.port);
  exposer_ = start_exposer(address);
  exposer_->RegisterCollectable(collector_);
  address_.port = static_cast<std::uint16_t>(exposer_->GetListeningPorts().at(0));
  for (const int descriptor : listeners(address_.port)) {
    if (!others.contains(descriptor)) sockets_.emplace_back(descriptor);
  }
}

}  // namespace tidemark

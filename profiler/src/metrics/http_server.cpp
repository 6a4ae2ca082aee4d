#include "metrics/http_server.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "base/text.hpp"

namespace tidemark {
namespace {

constexpr std::size_t max_request_bytes = 16_KiB;
/// Fewer than `max_connections`, so that a flood cannot push out a connection before it has been read.
constexpr std::size_t accepts_per_round = 8;
/// How long the listener is left alone when the process has no descriptor to spare.
constexpr int accept_retry_milliseconds = 100;

void switch_on(const events::Descriptor& socket, int level, int option) {
  const int on = 1;
  events::require_success(setsockopt(socket.get(), level, option, &on, sizeof on));
}

std::unique_ptr<events::Descriptor> listen_on(const Address& address) {
  const std::string host =
      address.host.starts_with('[') ? address.host.substr(1, address.host.size() - 2) : address.host;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found); error != 0) {
    throw SystemError{gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{found, freeaddrinfo};
  // A name that has both sorts of address is served on IPv4.
  while (found->ai_family != AF_INET && found->ai_next != nullptr) found = found->ai_next;

  auto listener =
      std::make_unique<events::Descriptor>(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  switch_on(*listener, SOL_SOCKET, SO_REUSEADDR);
  if (found->ai_family == AF_INET6) switch_on(*listener, IPPROTO_IPV6, IPV6_V6ONLY);
  events::require_success(bind(listener->get(), found->ai_addr, found->ai_addrlen));
  events::require_success(listen(listener->get(), SOMAXCONN));
  return listener;
}

/// Removes and returns the text before the first of the `separators`, and removes that separator too.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

HttpServer::Request parse_request(std::string_view text) {
  HttpServer::Request request;
  std::string_view first_line = take_until(text, "\n");
  request.method = take_until(first_line, " ");
  request.path = take_until(first_line, " ?");
  while (!text.empty()) {
    const std::string header = lower_case(take_until(text, "\n"));
    if (header.starts_with("accept-encoding:") && header.find("gzip") != std::string::npos) request.accepts_gzip = true;
  }
  return request;
}

std::string format_response(const HttpServer::Response& response) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      response.status, response.is_gzip ? "Content-Encoding: gzip\r\n" : "", response.body.size(), response.body);
}

}  // namespace

bool HttpServer::Connection::receive() {
  std::array<char, 4_KiB> bytes{};
  while (!has_whole_request()) {
    const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
    if (count < 0 && errno == EAGAIN) return true;
    if (count <= 0 || received.size() > max_request_bytes) return false;
    received.append(bytes.data(), static_cast<std::size_t>(count));
  }
  return true;
}

bool HttpServer::Connection::has_whole_request() const {
  return received.find("\n\r\n") != std::string::npos || received.find("\n\n") != std::string::npos;
}

bool HttpServer::Connection::send() {
  while (sent < response->size()) {
    const ssize_t count = ::send(socket.get(), response->data() + sent, response->size() - sent, MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    sent += static_cast<std::size_t>(count);
  }
  return false;
}

HttpServer::HttpServer(const Address& address, Handler handler)
    : handler_{std::move(handler)},
      listener_{listen_on(address)},
      stop_{eventfd(0, EFD_CLOEXEC)},
      thread_{events::start_joinable_thread("tidemark-http", [this] { serve(); })} {}

HttpServer::~HttpServer() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

std::uint16_t HttpServer::port() const {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 name{};
  socklen_t size = sizeof name;
  events::require_success(getsockname(listener_->get(), reinterpret_cast<sockaddr*>(&name), &size));
  return ntohs(name.sin6_port);
}

void HttpServer::serve() noexcept {
  for (bool goes_on = true; goes_on;) {
    try {
      accept_connections();
      receiving_.remove_if([](Connection& connection) { return !connection.receive(); });
      answer_requests();
      sending_.remove_if([](Connection& connection) { return !connection.send(); });
      while (receiving_.size() > max_connections) receiving_.pop_front();
      while (sending_.size() > max_connections) sending_.pop_front();
      goes_on = wait_for_work();
    } catch (const std::exception& error) {
      diagnose(std::string{"a scrape has failed: "} + error.what());
      receiving_.clear();
    }
  }
}

bool HttpServer::wait_for_work() {
  std::vector<pollfd> interests{{stop_.get(), POLLIN}, {cannot_accept_ ? -1 : listener_->get(), POLLIN}};
  for (const Connection& connection : receiving_) interests.push_back({connection.socket.get(), POLLIN});
  for (const Connection& connection : sending_) interests.push_back({connection.socket.get(), POLLOUT});
  poll(interests.data(), interests.size(), cannot_accept_ ? accept_retry_milliseconds : -1);
  return interests.front().revents == 0;
}

void HttpServer::accept_connections() {
  cannot_accept_ = false;
  const bool had_connections = !receiving_.empty();
  for (std::size_t count = 0; count < accepts_per_round; ++count) {
    const int number = accept4(listener_->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (number >= 0) {
      receiving_.emplace_back(number);
      continue;
    }
    if (errno == EAGAIN) return;
    // With no descriptor to be had, a caller who is waiting gets that of the oldest connection in the next round.
    pollfd callers{listener_->get(), POLLIN};
    if (errno == EMFILE && had_connections && poll(&callers, 1, 0) > 0) {
      receiving_.pop_front();
    } else {
      cannot_accept_ = count == 0;
    }
    return;
  }
}

void HttpServer::answer_requests() {
  std::vector<std::pair<Request, std::shared_ptr<const std::string>>> answers;
  for (auto next = receiving_.begin(); next != receiving_.end();) {
    const auto connection = next++;
    if (!connection->has_whole_request()) continue;
    const Request request = parse_request(connection->received);
    auto answer = std::ranges::find_if(answers, [&](const auto& known) { return known.first == request; });
    if (answer == answers.end()) {
      answer =
          answers.emplace(answer, request, std::make_shared<const std::string>(format_response(handler_(request))));
    }
    connection->response = answer->second;
    sending_.splice(sending_.end(), receiving_, connection);
  }
}

}  // namespace tidemark

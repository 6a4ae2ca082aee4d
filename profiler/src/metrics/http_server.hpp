#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "base/system.hpp"
#include "metrics/address.hpp"

namespace tidemark {

/// Just enough HTTP for scrapes: one request for each connection, with no body.
///
/// One thread polls all connections, so one that is idle or slow holds up no other. Their number is bounded, as the
/// descriptors are the application's, and a newcomer takes the place of the one that has waited longest.
class HttpServer {
 public:
  /// How many connections may be sending a request, and how many more may be reading a response.
  static constexpr std::size_t max_connections = 64;

  struct Request {
    bool operator==(const Request&) const = default;

    std::string method;
    std::string path;  ///< without the query
    bool accepts_gzip = false;
  };
  struct Response {
    std::string_view status = "200 OK";
    std::string body;  ///< plain text
    bool is_gzip = false;
  };
  /// Runs on the server's thread. Equal requests that are waiting together share one call.
  using Handler = std::function<Response(const Request&)>;

  /// Throws SystemError, with nothing but the cause, if it cannot listen.
  HttpServer(const Address& address, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Waits for the handler, but for no client.
  ~HttpServer();

  /// The one that was really bound.
  std::uint16_t port() const;

 private:
  struct Connection {
    explicit Connection(int number) : socket{number} {}

    /// False if the client has gone, or its request is too long.
    bool receive();
    bool has_whole_request() const;
    /// False once there is no more to send, or the client has gone.
    bool send();

    events::Descriptor socket;
    std::string received;
    std::shared_ptr<const std::string> response;
    std::size_t sent = 0;
  };

  void serve() noexcept;
  /// False if the server is to stop.
  bool wait_for_work();
  void accept_connections();
  void answer_requests();

  Handler handler_;
  std::unique_ptr<events::Descriptor> listener_;
  events::Descriptor stop_;
  // Only the thread uses these. In both lists the oldest connection comes first.
  std::list<Connection> receiving_;
  std::list<Connection> sending_;
  bool cannot_accept_ = false;
  std::thread thread_;
};

}  // namespace tidemark

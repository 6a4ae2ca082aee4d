#pragma once

#include <memory>

#include <prometheus/collectable.h>

#include "tidemark/api.hpp"
#include "tidemark/fork.hpp"

#include "metrics/address.hpp"
#include "metrics/collector.hpp"

namespace tidemark {

class HttpServer;

/// Serves /metrics from a thread of its own, and leaves the process's signals as they were.
///
/// Make and destroy it under server_mutex, so that no fork finds its socket unaccounted for. Never destroy it in a
/// forked child, where that would wait for a thread that does not exist.
class TIDEMARK_API Server {
 public:
  /// Throws InvalidInput if `address` cannot be listened on.
  explicit Server(const Address& address,
                  std::shared_ptr<prometheus::Collectable> collector = std::make_shared<Collector>());
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// With the port that was really bound.
  const Address& address() const noexcept { return address_; }

 private:
  Address address_;
  std::unique_ptr<HttpServer> http_;
};

/// A server and the Profilers that use it. They are counted by hand, under server_mutex, so that it is never still
/// stopping when its address is asked for again.
struct SharedServer {
  explicit SharedServer(const Address& address) : requested{address}, server{address} {}

  Address requested;  ///< differs from the server's if the port was 0
  Server server;
  BirthProcess birth;
  int users = 0;
};

}  // namespace tidemark

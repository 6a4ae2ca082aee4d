#include "metrics/server.hpp"

#include <chrono>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/summary.h>
#include <prometheus/text_serializer.h>
#include <zlib.h>

#include "tidemark/error.hpp"

#include "metrics/http_server.hpp"

namespace tidemark {
namespace {

std::string gzip(std::string text) {
  constexpr int gzip_wrapper = 16;
  constexpr int default_memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_wrapper, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc{};
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner{&stream, deflateEnd};
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);  // within deflateBound it cannot fail
  packed.resize(stream.total_out);
  return packed;
}

/// Answers scrapes, and adds the metrics that prometheus-cpp's own server keeps about them.
class MetricsPage {
 public:
  explicit MetricsPage(std::shared_ptr<prometheus::Collectable> collector) : collector_{std::move(collector)} {}

  HttpServer::Response answer(const HttpServer::Request& request) {
    if (request.path != "/metrics" && !request.path.starts_with("/metrics/")) {
      return {.status = "404 Not Found", .body = "The metrics are at /metrics\n"};
    }
    if (request.method != "GET") return {.status = "501 Not Implemented"};

    const auto start = std::chrono::steady_clock::now();
    const prometheus::TextSerializer serializer;
    std::string body = serializer.Serialize(own_.Collect()) + serializer.Serialize(collector_->Collect());
    if (request.accepts_gzip) body = gzip(std::move(body));
    latencies_.Observe(std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}.count());
    bytes_.Increment(static_cast<double>(body.size()));
    scrapes_.Increment();
    return {.body = std::move(body), .is_gzip = request.accepts_gzip};
  }

 private:
  prometheus::Counter& add_counter(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(own_).Add({});
  }

  std::shared_ptr<prometheus::Collectable> collector_;
  prometheus::Registry own_;
  prometheus::Counter& bytes_ = add_counter("exposer_transferred_bytes_total", "Bytes of the scrapes served.");
  prometheus::Counter& scrapes_ = add_counter("exposer_scrapes_total", "Scrapes served.");
  prometheus::Summary& latencies_ =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("Time taken by each scrape, in microseconds.")
          .Register(own_)
          .Add({}, prometheus::Summary::Quantiles{{0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
};

}  // namespace

Server::Server(const Address& address, std::shared_ptr<prometheus::Collectable> collector) : address_{address} {
  const auto page = std::make_shared<MetricsPage>(std::move(collector));
  try {
    http_ = std::make_unique<HttpServer>(address, [page](const auto& request) { return page->answer(request); });
  } catch (const SystemError& error) {
    throw InvalidInput{"cannot serve metrics on " + address.text() +
                       ": the port is taken or not allowed, or the host is not this machine (" + error.what() + ")"};
  }
  address_.port = http_->port();
}

Server::~Server() = default;

}  // namespace tidemark

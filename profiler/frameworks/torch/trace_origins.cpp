#include "frameworks/torch/trace_origins.hpp"

#include <atomic>

#include <fmt/format.h>

#include "tidemark/events/provenance.hpp"

namespace tidemark::frameworks {
namespace {

/// PyTorch has 128 streams of its own on a device, but a program may wrap any number.
constexpr std::size_t max_named_streams = 1024;

constinit std::atomic<bool (*)()> is_borrower = nullptr;
constinit std::atomic<ScopePath> lent_scope{};

ScopePath own_or_lent_scope() {
  const ScopePath own = current_scope();
  const ScopePath lent = lent_scope.load();
  return own == ScopePath{} && lent != ScopePath{} && is_borrower.load()() ? lent : own;
}

}  // namespace

void TraceOrigins::lend_scopes(bool (*is_in_backward)()) noexcept {
  is_borrower = is_in_backward;
  lent_scope = current_scope();
}

[[gnu::hot]] events::Origin TraceOrigins::of(const torch_abi::TraceEntry& request) {
  const Provenance provenance = current_provenance();
  return {.stream = request.stream == nullptr ? default_stream_ : name_of(request.stream),
          .where = {},
          .scope = own_or_lent_scope(),
          .provenance = request.pool == torch_abi::PoolId{} ? provenance : in_private_pool(provenance, request)};
}

[[gnu::noinline]] Label TraceOrigins::name_of(void* stream) {
  if (const auto known = streams_.find(stream); known != streams_.end()) return known->second;
  if (streams_.size() == max_named_streams) streams_.clear();
  return streams_[stream] = fmt::format("stream {}", stream);
}

[[gnu::cold, gnu::noinline]] Provenance TraceOrigins::in_private_pool(Provenance provenance,
                                                                      const torch_abi::TraceEntry& request) {
  const auto [of_graph, of_user] = request.pool;
  if (request.pool != last_pool_) {
    last_pool_name_ = fmt::format("({}, {})", of_graph, of_user);
    last_pool_ = request.pool;
  }
  if (of_graph == 0 && !captured_pools_.contains(of_user) && is_capturing_(request.stream)) {
    captured_pools_.insert(of_user);
  }

  events::Attribution attribution = events::attribution_of(provenance);
  attribution.pool = last_pool_name_;
  if (of_graph != 0 || captured_pools_.contains(of_user)) attribution.category = Category::graph_pools;
  return events::intern(attribution);
}

}  // namespace tidemark::frameworks

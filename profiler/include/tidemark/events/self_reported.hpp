#pragma once

#include "tidemark/api.hpp"

namespace tidemark {

namespace detail {
[[gnu::tls_model("initial-exec")]] TIDEMARK_API extern constinit thread_local bool self_reported;
}  // namespace detail

namespace events {

/// Says that this thread's calls of CUDA are, while it lives, the work of an allocator with a HeapReporter of its own.
/// `tidemark run` then does not count them a second time.
///
///     const tidemark::events::SelfReported reported;
///     cudaMalloc(&arena, bytes);
class SelfReported {
 public:
  [[nodiscard]] SelfReported() noexcept { detail::self_reported = true; }
  SelfReported(const SelfReported&) = delete;
  SelfReported& operator=(const SelfReported&) = delete;
  ~SelfReported() { detail::self_reported = outer_; }

  static bool is_open() noexcept { return detail::self_reported; }

 private:
  bool outer_ = is_open();
};

}  // namespace events
}  // namespace tidemark

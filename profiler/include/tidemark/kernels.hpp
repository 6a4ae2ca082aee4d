#pragma once

#include <atomic>
#include <source_location>

#include "tidemark/api.hpp"
#include "tidemark/events.hpp"
#include "tidemark/label.hpp"

// Tracing what the GPUs run: kernels, copies and memsets, each tied to the op and the scopes that launched it. It is
// one switch for the whole process, and any thread may call these, though not from a CUDA or CUPTI callback.
namespace tidemark {

namespace detail {
TIDEMARK_API extern std::atomic<bool> kernels_traced;
}  // namespace detail

inline bool tracing_kernels() noexcept { return detail::kernels_traced.load(std::memory_order_relaxed); }

/// Switches tracing on or off, and returns whether it is on now. If CUPTI cannot be had it stays off, which one
/// diagnostic says. Switching off waits up to a second for work in flight, and nothing is counted after that.
TIDEMARK_API bool trace_kernels(bool on) noexcept;

/// Takes in finished work now, and not within the next tenth of a second. It does not wait for the GPU: synchronise
/// first, as CUPTI holds back what shares a buffer with unfinished work.
TIDEMARK_API void flush_kernels() noexcept;

/// While it lives, what this thread launches is filed under an op as well as its scopes. Where every
/// nanosecond counts, make one only if `tracing_kernels()`.
class TIDEMARK_API LaunchingOp {
 public:
  [[nodiscard]] explicit LaunchingOp(Label op, Label stream = {},
                                     std::source_location where = std::source_location::current()) noexcept;
  LaunchingOp(const LaunchingOp&) = delete;
  LaunchingOp& operator=(const LaunchingOp&) = delete;
  ~LaunchingOp();

 private:
  events::Origin origin_;
  const events::Origin* outer_;
};

}  // namespace tidemark

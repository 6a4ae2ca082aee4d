#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <utility>

#include <cupti.h>

#include "cupti/library.hpp"

namespace tidemark::cupti {

/// Shares CUPTI's activity API between Tidemark's kernel tracer and the program's own profiler. The API has one set of
/// buffers, enabled kinds and clock for the whole process, so only one of the two can use it at a time.
///
/// The program gets the API whenever it asks. The tracer may use it while the program has no kind enabled and no buffer
/// outstanding. The program's callbacks and clock are restored before it next needs them. Thread-safe.
class ActivityArbiter {
 public:
  /// Makes the tracer stop and call `release`. It runs on one of the program's threads, which waits for it.
  using Preempt = void (*)() noexcept;

  /// A process has only one arbiter, as CUPTI's buffer callbacks carry no user pointer.
  explicit ActivityArbiter(const Library& library);

  /// For the tracer. If it succeeds, the tracer may register its callbacks and clock, and enable kinds.
  bool try_acquire(Preempt preempt);
  /// Call it once the tracer has disabled its kinds and CUPTI has returned its buffers.
  void release();

  /// Locks the tracer out permanently. For when there is no way to know when the program has finished with the API.
  void surrender();
  bool was_used_by_program() const noexcept { return was_used_; }

  // The program's intercepted calls.

  /// Hands the API to the program, and runs `call`.
  CUptiResult run(const std::function<CUptiResult()>& call);
  /// Runs a call that enables or disables a kind, in one context or, if that is null, in all.
  CUptiResult switch_kind(CUcontext context, CUpti_ActivityKind kind, bool on,
                          const std::function<CUptiResult()>& call);
  CUptiResult register_callbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete);
  CUptiResult register_clock(CUpti_TimestampCallbackFunc clock);
  CUptiResult get_timestamp(std::uint64_t* time) const;
  /// Ends the program's tracing as cuptiFinalize would, but leaves CUPTI attached.
  void finalize();

 private:
  using KindIn = std::pair<CUpti_ActivityKind, CUcontext>;

  static void CUPTIAPI request_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
  static void CUPTIAPI complete_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                                       std::size_t filled);
  void restore_programs_state();

  static inline constinit ActivityArbiter* instance_ = nullptr;
  const Library& library_;

  /// Never held across a call of CUPTI, which may call back.
  std::mutex mutex_;
  Preempt preempt_ = nullptr;  // set while the tracer has the API
  bool is_surrendered_ = false;

  std::atomic<bool> tracer_has_run_ = false;
  std::mutex restoring_mutex_;
  std::atomic<bool> has_tracers_state_ = false;  // whether CUPTI has the tracer's callbacks and clock

  // The program's state.
  std::atomic<bool> was_used_ = false;
  std::size_t calls_under_way_ = 0;
  std::set<KindIn> kinds_;
  std::atomic<std::ptrdiff_t> buffers_lent_ = 0;
  std::atomic<CUpti_BuffersCallbackRequestFunc> request_ = nullptr;
  std::atomic<CUpti_BuffersCallbackCompleteFunc> complete_ = nullptr;
  std::atomic<CUpti_TimestampCallbackFunc> clock_;
};

}  // namespace tidemark::cupti

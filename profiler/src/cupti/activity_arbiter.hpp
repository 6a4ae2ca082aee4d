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

/// Decides who has CUPTI's activity API, which has one set of buffers, kinds and clock for the whole process.
///
/// The program has it whenever it asks. The kernel tracer has it while the program has no kind enabled and no buffer
/// lent, and the program's callbacks and clock are put back before it next needs them. Thread-safe.
class ActivityArbiter {
 public:
  /// Has the tracer stop and call `release`, on a thread of the program's, which waits.
  using Preempt = void (*)() noexcept;

  /// A process has one, as CUPTI's callbacks for buffers carry no pointer.
  explicit ActivityArbiter(const Library& library);

  /// For the tracer. If it succeeds, the tracer may register its callbacks and clock, and enable kinds.
  bool try_acquire(Preempt preempt);
  /// The tracer has disabled its kinds, and has had its buffers back.
  void release();

  /// Keeps the tracer out for good, when it cannot be known when the program has finished.
  void surrender();
  bool was_used_by_program() const noexcept { return was_used_; }

  // The program's calls.

  /// Makes one that needs the API to be the program's.
  CUptiResult run(const std::function<CUptiResult()>& call);
  /// Makes one that enables or disables a kind, in a context or, with none, in all.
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

#include "cupti/activity_arbiter.hpp"

#include <chrono>

namespace tidemark::cupti {
namespace {

/// The clock that CUPTI has unless it is given another. It has no call to go back to it.
std::uint64_t CUPTIAPI default_clock() {
  const std::chrono::nanoseconds time = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(time.count());
}

}  // namespace

ActivityArbiter::ActivityArbiter(const Library& library) : library_{library}, clock_{default_clock} {
  instance_ = this;
}

bool ActivityArbiter::try_acquire(Preempt preempt) {
  const std::scoped_lock lock{mutex_};
  if (is_surrendered_ || calls_under_way_ > 0 || !kinds_.empty() || buffers_lent_ > 0) return false;
  preempt_ = preempt;
  has_tracers_state_ = tracer_has_run_ = true;
  return true;
}

void ActivityArbiter::release() {
  const std::scoped_lock lock{mutex_};
  preempt_ = nullptr;
}

// Not at the release. CUPTI calls a clock as it is registered, and at exit the program's may have gone.
void ActivityArbiter::restore_programs_state() {
  const std::scoped_lock lock{restoring_mutex_};
  if (!has_tracers_state_.exchange(false)) return;
  TIDEMARK_CUPTI(library_, cuptiActivityRegisterTimestampCallback)(clock_);
  if (request_ != nullptr) TIDEMARK_CUPTI(library_, cuptiActivityRegisterCallbacks)(request_buffer, complete_buffer);
}

void ActivityArbiter::surrender() {
  run([this] {
    const std::scoped_lock lock{mutex_};
    is_surrendered_ = true;
    return CUPTI_SUCCESS;
  });
}

CUptiResult ActivityArbiter::run(const std::function<CUptiResult()>& call) {
  std::unique_lock lock{mutex_};
  was_used_ = true;
  ++calls_under_way_;
  const Preempt preempt = preempt_;
  lock.unlock();
  if (preempt != nullptr) preempt();
  restore_programs_state();
  const CUptiResult result = call();
  lock.lock();
  --calls_under_way_;
  return result;
}

CUptiResult ActivityArbiter::switch_kind(CUcontext context, CUpti_ActivityKind kind, bool on,
                                         const std::function<CUptiResult()>& call) {
  return run([&] {
    const CUptiResult result = call();
    if (result != CUPTI_SUCCESS) return result;
    const std::scoped_lock lock{mutex_};
    if (on) {
      kinds_.emplace(kind, context);
    } else {
      std::erase_if(kinds_,
                    [&](KindIn one) { return one.first == kind && (context == nullptr || one.second == context); });
    }
    return result;
  });
}

CUptiResult ActivityArbiter::register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                                CUpti_BuffersCallbackCompleteFunc complete) {
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  return run([&] {
    complete_ = complete;
    request_ = request;
    return TIDEMARK_CUPTI(library_, cuptiActivityRegisterCallbacks)(request_buffer, complete_buffer);
  });
}

void CUPTIAPI ActivityArbiter::request_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  instance_->request_.load()(buffer, size, max_records);
  if (*buffer != nullptr) ++instance_->buffers_lent_;
}

void CUPTIAPI ActivityArbiter::complete_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                                               std::size_t size, std::size_t filled) {
  instance_->complete_.load()(context, stream, buffer, size, filled);
  if (buffer != nullptr) --instance_->buffers_lent_;
}

CUptiResult ActivityArbiter::register_clock(CUpti_TimestampCallbackFunc clock) {
  return run([&] {
    const CUptiResult result = TIDEMARK_CUPTI(library_, cuptiActivityRegisterTimestampCallback)(clock);
    if (result == CUPTI_SUCCESS) clock_ = clock;
    return result;
  });
}

// Profilers read the clock before they start, and after they have stopped, when CUPTI may have the tracer's.
CUptiResult ActivityArbiter::get_timestamp(std::uint64_t* time) const {
  if (!tracer_has_run_ || time == nullptr) return TIDEMARK_CUPTI(library_, cuptiGetTimestamp)(time);
  *time = clock_.load()();
  return CUPTI_SUCCESS;
}

void ActivityArbiter::finalize() {
  const bool had_own_clock = clock_.exchange(default_clock) != default_clock;
  if (has_tracers_state_) return;  // so the program has nothing enabled, and CUPTI does not have its clock
  run([&] {
    std::unique_lock lock{mutex_};
    const std::set<KindIn> kinds = std::exchange(kinds_, {});
    lock.unlock();
    for (const auto& [kind, context] : kinds) TIDEMARK_CUPTI(library_, cuptiActivityDisable)(kind);
    if (buffers_lent_ > 0) TIDEMARK_CUPTI(library_, cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (had_own_clock) TIDEMARK_CUPTI(library_, cuptiActivityRegisterTimestampCallback)(default_clock);
    return CUPTI_SUCCESS;
  });
}

}  // namespace tidemark::cupti

#include "device/cuda/context.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace tidemark::cuda {
namespace {

/// The errors that CUDA gives for every later call too, until the process ends.
constexpr std::array sticky_errors{
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_CONTAINED,
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_EXTERNAL_DEVICE,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUDA_ERROR_TENSOR_MEMORY_LEAK,
};

bool is_sticky(Status status) { return std::ranges::find(sticky_errors, status.code) != sticky_errors.end(); }

}  // namespace

Context::Current::Current(const Context& context) : context_{context} {
  context.require_birth_process();
  CUcontext current = nullptr;
  context.check(context.driver_.ctx_get_current(&current));
  if (current == context.handle_) return;
  context.push();
  pushed_ = true;
}

Context::Current::~Current() {
  if (pushed_) context_.pop();
}

Context::Relaxed::Relaxed(const Context& context) : context_{context}, current_{context} {
  context.check(context.driver_.exchange_capture_mode(&other_mode_));
}

Context::Relaxed::~Relaxed() { context_.report(context_.driver_.exchange_capture_mode(&other_mode_)); }

Context::Context(const Driver& driver, unsigned ordinal) : driver_{driver}, name_{fmt::format("cuda:{}", ordinal)} {
  check(driver.device_get(&device_, static_cast<int>(ordinal)));
  check(driver.device_primary_ctx_retain(&handle_, device_));
}

void Context::push() const {
  require_birth_process();
  check(driver_.ctx_push_current(handle_));
}

void Context::pop() const noexcept {
  CUcontext popped = nullptr;
  if (birth_.is_current()) report(driver_.ctx_pop_current(&popped));
}

bool Context::is_displaced() const {
  require_birth_process();
  CUcontext current = nullptr;
  check(driver_.ctx_get_current.untimed(&current));
  return current != nullptr && current != handle_;
}

void Context::check(Status status) const {
  if (!status.failed()) return;
  if (status.code == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory{describe(status)};
  if (status.code == CUDA_ERROR_DEINITIALIZED) throw DriverShutDown{describe(status)};
  if (!is_sticky(status) && !faulted_) throw SystemError{describe(status)};
  announce_fault(status);
  throw DriverShutDown{
      fmt::format("{} is unusable, as earlier work on it has failed: {}", name_, driver_.describe(status))};
}

void Context::report(Status status) const noexcept {
  if (is_sticky(status)) return announce_fault(status);
  if (status.failed() && status.code != CUDA_ERROR_DEINITIALIZED && !faulted_) diagnose(describe(status));
}

void Context::announce_fault(Status status) const noexcept {
  if (faulted_.exchange(true)) return;
  diagnose(fmt::format(
      "{} is unusable until the process ends, as earlier work on it has failed: {}. To find a faulty kernel, run the "
      "program under compute-sanitizer with TIDEMARK_DEBUG=on",
      name_, driver_.describe(status)));
}

void Context::require_birth_process() const {
  if (!birth_.is_current()) throw SystemError{name_ + " was opened before this process was forked, which CUDA forbids"};
}

}  // namespace tidemark::cuda

#include "device/cuda/context.hpp"

#include <fmt/format.h>

namespace tidemark::cuda {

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

void Context::check(Status status) const {
  if (!status.failed()) return;
  if (status.code == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory{describe(status)};
  if (status.code == CUDA_ERROR_DEINITIALIZED) throw DriverShutDown{describe(status)};
  throw SystemError{describe(status)};
}

void Context::report(Status status) const noexcept {
  if (status.failed() && status.code != CUDA_ERROR_DEINITIALIZED) diagnose(describe(status));
}

void Context::require_birth_process() const {
  if (!birth_.is_current()) throw SystemError{name_ + " was opened before this process was forked, which CUDA forbids"};
}

}  // namespace tidemark::cuda

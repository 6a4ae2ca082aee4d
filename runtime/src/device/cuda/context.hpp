#pragma once

#include <atomic>
#include <string>
#include <type_traits>

#include "tidemark/device.hpp"
#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"

#include "device/cuda/driver.hpp"

namespace tidemark::cuda {

/// A GPU's primary context, which the CUDA runtime uses too, and the ways to call the driver in it. Each leaves the
/// thread's own context and capture mode as it found them.
///
/// Like the CUDA runtime, it keeps the context until the process ends: letting go of the last reference would wait for
/// all work and destroy whatever the application had made there.
///
/// A kernel's fault ends the context, and every later call fails. The first to meet that sends the only diagnostic.
class Context {
 public:
  /// While it lives, the context is the thread's current one.
  class Current {
   public:
    explicit Current(const Context& context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    const Context& context_;
    bool pushed_ = false;
  };

  /// The same, and the thread may also make "potentially unsafe" calls: those that are not queued on a stream. In the
  /// default mode they would break a graph capture anywhere in the process.
  class Relaxed {
   public:
    explicit Relaxed(const Context& context);
    Relaxed(const Relaxed&) = delete;
    Relaxed& operator=(const Relaxed&) = delete;
    ~Relaxed();

   private:
    const Context& context_;
    Current current_;
    CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  Context(const Driver& driver, unsigned ordinal);

  const std::string& name() const noexcept { return name_; }
  CUdevice device() const noexcept { return device_; }
  CUcontext handle() const noexcept { return handle_; }

  void push() const;
  void pop() const noexcept;
  /// Whether the thread has a context current that is not this one.
  bool is_displaced() const;

  /// Throws OutOfMemory, DriverShutDown or SystemError if the call failed.
  void check(Status status) const;
  /// Sends a diagnostic if the call failed.
  void report(Status status) const noexcept;

  /// Makes one checked call under a `Scope`, which is Current or Relaxed. False means "not ready".
  template <class Scope, class... Parameters>
  bool call(const Entry<CUresult (*)(Parameters...)>& entry, std::type_identity_t<Parameters>... arguments) const {
    const Scope scope{*this};
    const Status status = entry(arguments...);
    check(status);
    return status.code == CUDA_SUCCESS;
  }

  /// Makes one untimed query about a stream, and returns its status. A stream knows its context, so the thread needs
  /// one only to ask about a default stream.
  template <class... Parameters>
  Status query(const Entry<CUresult (*)(Parameters...)>& entry, std::type_identity_t<Parameters>... arguments) const {
    require_birth_process();
    const Status status = entry.untimed(arguments...);
    if (status.code != CUDA_ERROR_INVALID_CONTEXT) return status;
    const Current scope{*this};
    return entry.untimed(arguments...);
  }

  /// Makes one call that releases something.
  template <class... Parameters>
  void release(const Entry<CUresult (*)(Parameters...)>& entry,
               std::type_identity_t<Parameters>... arguments) const noexcept {
    attempt([&] { check(entry(arguments...)); });
  }

  /// Runs `work` under Relaxed, and sends a diagnostic if it fails. There is nothing to do in a forked child, or once
  /// the driver has shut the context down.
  template <class Work>
  void attempt(Work work) const noexcept {
    if (!birth_.is_current()) return;
    try {
      const Relaxed scope{*this};
      work();
    } catch (const DriverShutDown&) {
      return;
    } catch (const Error& error) {
      diagnose(error.what());
    }
  }

 private:
  void require_birth_process() const;
  void announce_fault(Status status) const noexcept;
  std::string describe(Status status) const { return name_ + ": " + driver_.describe(status); }

  const Driver& driver_;
  BirthProcess birth_;
  std::string name_;
  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  mutable std::atomic<bool> faulted_{false};
};

}  // namespace tidemark::cuda

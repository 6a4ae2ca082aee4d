#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include <cuda.h>

#include "tidemark/hook_table.hpp"

#include "inject/driver/driver_library.hpp"
#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {

/// A driver function that may create or destroy a context.
struct ContextApi {
  enum class Effect : std::uint8_t {
    creates,
    attaches,
    detaches,
    destroys,
    retains_primary,
    releases_primary,
    resets_primary,
  };

  const char* symbol = nullptr;
  Effect effect{};
};

inline constexpr std::size_t max_context_apis = 16;
std::span<const ContextApi> context_apis() noexcept;

/// Tells a tracker when contexts come and go, and finds the calling thread's. A context that the program has not
/// created, such as a green one, counts as its device's primary context, whose memory it shares. Thread-safe.
class Contexts {
 public:
  struct Current {
    Handle context = 0;  ///< as the tracker knows it
    int device = 0;
  };

  /// Throws SystemError.
  Contexts(const DriverLibrary& driver, DriverTracker& tracker);

  /// With no context, the device is the first.
  Current current();
  /// Call it after one of the `context_apis` has succeeded.
  void follow(ContextApi::Effect effect, const hooks::Words& arguments);

 private:
  Current identify(CUcontext context);
  bool is_primary_active(CUdevice device) const;
  // These need the lock.
  void add(Current created);
  void remove(Handle context);

  DriverTracker& tracker_;
  decltype(&cuCtxGetCurrent) get_current_;
  decltype(&cuCtxGetDevice) get_device_;
  decltype(&cuDevicePrimaryCtxGetState) get_primary_state_;
  /// Rises when a handle may have come to mean another context.
  std::atomic<std::uint64_t> generation_ = 0;

  std::mutex mutex_;                        ///< taken before the tracker's locks, and never held across a driver call
  std::map<Handle, unsigned> attachments_;  ///< of each live context; always 1 for a primary one
};

}  // namespace tidemark::inject

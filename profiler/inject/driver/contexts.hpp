#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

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
    releases_primary,  ///< perhaps, and of any device
    resets_primary,
  };

  const char* symbol = nullptr;
  Effect effect{};
};

inline constexpr std::size_t max_context_apis = 24;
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
  /// Rises when a handle may have come to mean another context.
  std::uint64_t generation() const noexcept { return generation_; }
  /// Call it after one of the `context_apis` has succeeded, with the generation from before that call.
  void follow(ContextApi::Effect effect, const hooks::Words& arguments, std::uint64_t began);

 private:
  struct Known {
    int device = 0;
    unsigned attachments = 1;  ///< always 1 for a primary context
    /// The generation of its latest creation or retain. A destruction that began earlier was another context's.
    std::uint64_t since = 0;
  };

  Current identify(CUcontext context);
  std::vector<int> devices_with_primaries();
  void remove_inactive_primaries();
  // These need the lock.
  Known& add(Current created);
  void remove(Handle context, std::uint64_t began = UINT64_MAX);

  DriverTracker& tracker_;
  decltype(&cuCtxGetCurrent) get_current_;
  decltype(&cuCtxGetDevice) get_device_;
  decltype(&cuDevicePrimaryCtxGetState) get_primary_state_;
  std::atomic<std::uint64_t> generation_ = 0;

  std::mutex mutex_;  ///< taken before the tracker's locks, and never held across a driver call
  std::map<Handle, Known> known_;
};

}  // namespace tidemark::inject

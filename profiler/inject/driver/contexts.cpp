#include "inject/driver/contexts.hpp"

#include <array>

namespace tidemark::inject {
namespace {

constexpr auto apis_for_contexts = [] {
  using enum ContextApi::Effect;
  return std::to_array<ContextApi>({
      {"cuCtxCreate", creates},
      {"cuCtxCreate_v2", creates},
      {"cuCtxCreate_v3", creates},
      {"cuCtxCreate_v4", creates},
      {"cuCtxAttach", attaches},
      {"cuCtxDetach", detaches},
      {"cuCtxDestroy", destroys},
      {"cuCtxDestroy_v2", destroys},
      {"cuDevicePrimaryCtxRetain", retains_primary},
      {"cuDevicePrimaryCtxRelease", releases_primary},
      {"cuDevicePrimaryCtxRelease_v2", releases_primary},
      {"cuDevicePrimaryCtxReset", resets_primary},
      {"cuDevicePrimaryCtxReset_v2", resets_primary},
  });
}();

/// No real handle is so high.
Handle primary_of(CUdevice device) { return ~Handle{static_cast<unsigned>(device)}; }

}  // namespace

std::span<const ContextApi> context_apis() noexcept { return apis_for_contexts; }

Contexts::Contexts(const DriverLibrary& driver, DriverTracker& tracker)
    : tracker_{tracker},
      get_current_{TIDEMARK_DRIVER_FUNCTION(driver, cuCtxGetCurrent)},
      get_device_{TIDEMARK_DRIVER_FUNCTION(driver, cuCtxGetDevice)},
      get_primary_state_{TIDEMARK_DRIVER_FUNCTION(driver, cuDevicePrimaryCtxGetState)} {}

[[gnu::hot]] Contexts::Current Contexts::current() {
  struct Answer {
    CUcontext context = nullptr;
    std::uint64_t generation = 0;
    Current current;
  };
  static constinit thread_local Answer last;

  CUcontext context = nullptr;
  if (get_current_(&context) != CUDA_SUCCESS || context == nullptr) return {};
  if (const std::uint64_t generation = generation_; context != last.context || generation != last.generation) {
    last = {context, generation, identify(context)};
  }
  return last.current;
}

/// `context` is the current one.
[[gnu::cold, gnu::noinline]] Contexts::Current Contexts::identify(CUcontext context) {
  CUdevice device = 0;
  if (get_device_(&device) != CUDA_SUCCESS) return {};
  const auto handle = reinterpret_cast<Handle>(context);
  const std::scoped_lock lock{mutex_};
  const Current found{attachments_.contains(handle) ? handle : primary_of(device), device};
  add(found);  // a green context may have started the primary one
  return found;
}

bool Contexts::is_primary_active(CUdevice device) const {
  unsigned flags = 0;
  int is_active = 0;
  return get_primary_state_(device, &flags, &is_active) != CUDA_SUCCESS || is_active != 0;
}

void Contexts::follow(ContextApi::Effect effect, const hooks::Words& arguments) {
  using enum ContextApi::Effect;
  const auto result = [&] { return *reinterpret_cast<const Handle*>(arguments[0]); };
  auto device = static_cast<CUdevice>(arguments[effect == retains_primary ? 1 : 0]);
  // A new context is current. The driver retains a primary context for green ones too, so only it knows the last
  // release.
  if (effect == creates && get_device_(&device) != CUDA_SUCCESS) return;
  if (effect == releases_primary && is_primary_active(device)) return;

  const std::scoped_lock lock{mutex_};
  switch (effect) {
    case creates:
      return add({result(), device});
    case attaches:
      if (const auto known = attachments_.find(result()); known != attachments_.end()) ++known->second;
      return;
    case detaches:
      if (const auto known = attachments_.find(arguments[0]); known != attachments_.end() && --known->second == 0) {
        remove(arguments[0]);
      }
      return;
    case destroys:
      return remove(arguments[0]);
    case retains_primary:
      return add({primary_of(device), device});
    case releases_primary:
    case resets_primary:
      return remove(primary_of(device));
  }
}

void Contexts::add(Current created) {
  if (!attachments_.try_emplace(created.context, 1).second) return;
  ++generation_;
  tracker_.context_created(created.context, created.device);
}

void Contexts::remove(Handle context) {
  attachments_.erase(context);
  ++generation_;
  tracker_.context_destroyed(context);
}

}  // namespace tidemark::inject

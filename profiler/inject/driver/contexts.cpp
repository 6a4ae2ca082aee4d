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
      {"cuGLCtxCreate", creates},
      {"cuGLCtxCreate_v2", creates},
      {"cuVDPAUCtxCreate", creates},
      {"cuVDPAUCtxCreate_v2", creates},
      {"cuCtxAttach", attaches},
      {"cuCtxDetach", detaches},
      {"cuCtxDestroy", destroys},
      {"cuCtxDestroy_v2", destroys},
      {"cuDevicePrimaryCtxRetain", retains_primary},
      {"cuDevicePrimaryCtxRelease", releases_primary},
      {"cuDevicePrimaryCtxRelease_v2", releases_primary},
      {"cuGreenCtxDestroy", releases_primary},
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
  const Current found{known_.contains(handle) ? handle : primary_of(device), device};
  add(found);  // a green context may have started the primary one
  return found;
}

void Contexts::follow(ContextApi::Effect effect, const hooks::Words& arguments, std::uint64_t began) {
  using enum ContextApi::Effect;
  if (effect == releases_primary) return remove_inactive_primaries();
  const auto result = [&] { return *reinterpret_cast<const Handle*>(arguments[0]); };
  auto device = static_cast<CUdevice>(arguments[effect == retains_primary ? 1 : 0]);
  if (effect == creates && get_device_(&device) != CUDA_SUCCESS) return;  // a new context is current

  const std::scoped_lock lock{mutex_};
  const auto attachments_of = [&](Handle context) {
    const auto found = known_.find(context);
    return found != known_.end() && found->second.since <= began ? &found->second.attachments : nullptr;
  };
  if (effect == creates) {
    remove(result());  // another thread may have destroyed its namesake, in a call that has not returned yet
    add({result(), device}).since = ++generation_;
  } else if (effect == retains_primary) {
    add({primary_of(device), device}).since = ++generation_;
  } else if (effect == attaches) {
    if (unsigned* attachments = attachments_of(result())) ++*attachments;
  } else if (effect == detaches) {
    if (unsigned* attachments = attachments_of(arguments[0]); attachments != nullptr && --*attachments == 0) {
      remove(arguments[0]);
    }
  } else if (effect == destroys) {
    remove(arguments[0], began);
  } else {
    remove(primary_of(device));
  }
}

std::vector<int> Contexts::devices_with_primaries() {
  const std::scoped_lock lock{mutex_};
  std::vector<int> devices;
  for (const auto& [context, known] : known_) {
    if (context == primary_of(known.device)) devices.push_back(known.device);
  }
  return devices;
}

// The driver retains a primary context for green ones too, so only it knows the last release.
void Contexts::remove_inactive_primaries() {
  for (const int device : devices_with_primaries()) {
    const std::uint64_t began = generation_;
    unsigned flags = 0;
    int is_active = 0;
    if (get_primary_state_(device, &flags, &is_active) != CUDA_SUCCESS || is_active != 0) continue;
    const std::scoped_lock lock{mutex_};
    remove(primary_of(device), began);
  }
}

Contexts::Known& Contexts::add(Current created) {
  const auto [entry, is_new] = known_.try_emplace(created.context, Known{.device = created.device});
  if (is_new) {
    ++generation_;
    tracker_.context_created(created.context, created.device);
  }
  return entry->second;
}

void Contexts::remove(Handle context, std::uint64_t began) {
  const auto found = known_.find(context);
  if (found == known_.end() || found->second.since > began) return;
  known_.erase(found);
  ++generation_;
  tracker_.context_destroyed(context);
}

}  // namespace tidemark::inject

// CUPTI's callbacks. They run on the program's threads, around its driver calls, so they make no CUDA call and let no
// exception escape.

#include "inject/watcher.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>
#include <vector>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/events/self_reported.hpp"
#include "tidemark/events/watched_caches.hpp"
#include "tidemark/fork.hpp"

#include "inject/driver/decode.hpp"
#include "inject/driver/gpu_gauges.hpp"
#include "inject/driver/host_memory.hpp"
#include "inject/driver/native_caller.hpp"
#include "inject/slot.hpp"
#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {
namespace {

struct TrackedApi {
  const Api* api;
  Call call;
  bool is_copy;
};

struct Watcher {
  decltype(&cuptiGetDeviceId) get_device;
  std::array<std::optional<TrackedApi>, cupti::Subscription::max_ids> tracked;
  BirthProcess birth;
  std::atomic<bool> has_failed = false;
  std::atomic<std::uint64_t> contexts_created = 0;
  DriverTracker tracker{make_gpu_gauges()};

  /// Asking CUPTI is slow, so each thread caches its last answer until a new context might have reused the handle.
  int device_of(CUcontext context) const {
    struct Answer {
      CUcontext context;
      std::uint64_t contexts_created;
      std::uint32_t device;
    };
    static constinit thread_local Answer last{};
    if (const std::uint64_t created = contexts_created; context != last.context || created != last.contexts_created) {
      std::uint32_t device = 0;
      if (context == nullptr || get_device(context, &device) != CUPTI_SUCCESS) return 0;
      last = {context, created, device};
    }
    return static_cast<int>(last.device);
  }
};

/// Never destroyed, as the program's static objects free memory after it would have been.
constinit Watcher* watcher = nullptr;

/// The call that a thread is in.
struct OpenCall {
  unsigned depth = 0;  ///< what the driver calls within a call is a part of that one
  Slot<Caller> caller;
  Slot<CallScope> scope;
  std::chrono::steady_clock::time_point copy_began;
};
constinit thread_local OpenCall open_call;

/// From now on calls are missed.
void stop_watching() noexcept {
  watcher->tracker.stop();
  events::watched_caches::answer_with(nullptr);
}

/// A tracker that has missed a call cannot be trusted, so the first failure stops it.
void guarded(const auto& work) noexcept {
  if (!watcher->birth.is_current() || watcher->has_failed.load(std::memory_order_relaxed)) return;
  try {
    work();
  } catch (const std::exception& /*which there may be no memory to describe*/) {
    stop_watching();
    if (!watcher->has_failed.exchange(true)) {
      diagnose("following CUDA's calls has failed, so the figures stop here. The program runs on");
    }
  }
}

void begin_call(const TrackedApi& tracked, const CUpti_CallbackData& data) {
  const Caller& caller = open_call.caller.fill(Caller{.context = number(data.context),
                                                      .device = watcher->device_of(data.context),
                                                      .native = native_caller,
                                                      .is_host_memory = is_host_memory,
                                                      .fingerprint = fingerprint,
                                                      .self_reported = events::SelfReported::is_open(),
                                                      .ticket = watcher->tracker.ticket()});
  if (tracked.api->id == CUPTI_DRIVER_TRACE_CBID_cuMemPoolDestroy) {
    watcher->tracker.record(tracked.api->decode(data.functionParams, {}), caller);
  }
  if (!caller.self_reported) open_call.scope.fill(tracked.call);
  if (tracked.is_copy) open_call.copy_began = std::chrono::steady_clock::now();
}

void end_call(const TrackedApi& tracked, const CUpti_CallbackData& data) {
  const CUresult status = *static_cast<const CUresult*>(data.functionReturnValue);
  if (CallScope* scope = open_call.scope.get(); scope != nullptr && status != CUDA_SUCCESS) scope->fail();
  open_call.scope.clear();
  Caller caller = *open_call.caller.get();
  open_call.caller.clear();
  if (tracked.is_copy) caller.duration = std::chrono::steady_clock::now() - open_call.copy_began;

  const Api& api = *tracked.api;
  const Outcome outcome{.succeeded = status == CUDA_SUCCESS, .device = caller.device};
  if (outcome.succeeded && api.id != CUPTI_DRIVER_TRACE_CBID_cuMemPoolDestroy) {
    watcher->tracker.record(api.decode(data.functionParams, outcome), caller);
  } else if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    watcher->tracker.report_oom(api.decode(data.functionParams, outcome), caller, api.name());
  }
}

void on_call(CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id, const void* details) noexcept {
  if (id >= watcher->tracked.size()) return;
  const std::optional<TrackedApi>& tracked = watcher->tracked[id];
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  if (!tracked) return;
  guarded([&] {
    if (data.callbackSite == CUPTI_API_ENTER) {
      if (open_call.depth++ == 0) begin_call(*tracked, data);
    } else if (open_call.depth > 0) {
      if (--open_call.depth == 0) end_call(*tracked, data);
    }
  });
}

/// Called for every context that is destroyed, whether by cuCtxDestroy, a reset or its last release.
void on_resource(CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id, const void* details) noexcept {
  CUcontext context = static_cast<const CUpti_ResourceData*>(details)->context;
  guarded([&] {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
      ++watcher->contexts_created;
      watcher->tracker.context_created(number(context), watcher->device_of(context));
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
      watcher->tracker.context_destroyed(number(context));
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED && open_call.caller.get() != nullptr) {
      open_call.caller.get()->captured = true;
    }
  });
}

/// It is registered as the driver starts, so it runs before CUDA's runtime and the driver shut down. The recording goes
/// on after it, and has what the program's static objects free.
void take_last_reading() {
  if (!watcher->birth.is_current()) return;
  events::exit_began();
  events::flush();
  watcher->tracker.close();
}

}  // namespace

void watch_driver(cupti::Client& client) {
  watcher = new Watcher{TIDEMARK_CUPTI(client.library(), cuptiGetDeviceId)};
  std::vector<CUpti_CallbackId> calls;
  for (const std::span<const Api> apis : {memory_apis(), copy_apis()}) {
    for (const Api& api : apis) {
      watcher->tracked.at(api.id).emplace(&api, Call{api.name(), CallKind::driver}, apis.data() == copy_apis().data());
      calls.push_back(api.id);
    }
  }
  if (std::atexit(take_last_reading) != 0) throw SystemError{"there is no room for another exit handler"};

  constexpr std::array<CUpti_CallbackId, 3> resources{CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                                                      CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                                                      CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED};
  events::watched_caches::answer_with([](const void* address) noexcept {
    bool is_counted = false;
    guarded([&] { is_counted = watcher->tracker.counts(reinterpret_cast<Address>(address)); });
    return is_counted;
  });
  client.subscription().on_end(stop_watching);
  client.subscription().listen(CUPTI_CB_DOMAIN_RESOURCE, resources, on_resource);
  client.subscription().listen(CUPTI_CB_DOMAIN_DRIVER_API, calls, on_call);
}

}  // namespace tidemark::inject

// The hooks on the driver's functions for memory, copies and contexts. cuGetProcAddress gives the addresses of the
// exported functions, so every library's calls pass through them. They let no exception of their own escape.
//
// CUPTI's callbacks would report the same calls, but any subscriber slows every launch, and every node of a graph.

#include "inject/watcher.hpp"

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <optional>
#include <variant>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/events/self_reported.hpp"
#include "tidemark/events/watched_caches.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/hook_table.hpp"
#include "tidemark/open_captures.hpp"

#include "inject/driver/contexts.hpp"
#include "inject/driver/decode.hpp"
#include "inject/driver/gpu_gauges.hpp"
#include "inject/driver/host_memory.hpp"
#include "inject/driver/native_caller.hpp"
#include "inject/tracker/driver_tracker.hpp"

namespace tidemark::inject {
namespace {

using hooks::Words;

struct Watcher {
  explicit Watcher(const DriverLibrary& driver)
      : is_capturing{TIDEMARK_DRIVER_FUNCTION(driver, cuStreamIsCapturing)}, contexts{driver, tracker} {}

  DriverTracker tracker{make_gpu_gauges()};
  BirthProcess birth;
  decltype(&cuStreamIsCapturing) is_capturing;
  Contexts contexts;
};

/// Never destroyed, as the program's static objects free memory after it would have been.
constinit Watcher* watcher = nullptr;

bool is_watching() noexcept { return watcher->birth.is_current() && !watcher->tracker.has_stopped(); }

/// A tracker that has missed a call cannot be trusted, so the first failure stops it.
void guarded(const auto& work) noexcept {
  try {
    work();
  } catch (const std::exception& /*which there may be no memory to describe*/) {
    watcher->tracker.stop();
  }
}

struct TimedApi {
  Api api;
  std::optional<Call> call;
};
using ApiHook = hooks::Hook<TimedApi>;

/// Whether a call that has succeeded became a node of a graph.
[[gnu::cold, gnu::noinline]] bool was_captured(const Api& api, const DriverCall& call) {
  const auto stream_of = [](const auto& what) -> std::optional<Handle> {
    if constexpr (requires { what.stream; }) return what.stream;
    return std::nullopt;
  };
  const std::optional<Handle> stream = std::visit(stream_of, call);
  // The legacy stream cannot be captured.
  if (!stream || (*stream == 0 && !api.is_per_thread())) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUstream handle = *stream != 0 ? reinterpret_cast<CUstream>(*stream) : CU_STREAM_PER_THREAD;
  return watcher->is_capturing(handle, &status) == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult call_driver(const ApiHook& hook, const Words& arguments, const Caller& caller) {
  if (caller.self_reported) return static_cast<CUresult>(hook.call_original(arguments));
  CallScope scope{*hook.details.call};  // NOLINT(bugprone-unchecked-optional-access): every hook has one
  const auto status = static_cast<CUresult>(hook.call_original(arguments));
  if (status != CUDA_SUCCESS) scope.fail();
  return status;
}

/// Enters a call that has returned. `complete` may add to it first.
void enter(const Api& api, const Words& arguments, CUresult status, Caller& caller, const auto& complete) noexcept {
  const bool succeeded = status == CUDA_SUCCESS;
  if (!succeeded && status != CUDA_ERROR_OUT_OF_MEMORY) return;
  guarded([&] {
    if (api.kind != Api::Kind::queued_release) {
      const Contexts::Current current = watcher->contexts.current();
      caller.context = current.context;
      caller.device = current.device;
    }
    DriverCall call = api.decode(arguments, {succeeded, caller.device});
    if (!succeeded) return watcher->tracker.report_oom(call, caller, api.name());
    caller.captured = open_captures::any() && was_captured(api, call);
    complete(call);
    watcher->tracker.record(call, caller);
  });
}

[[gnu::noinline]] CUresult follow_copy(const ApiHook& hook, const Words& arguments, Caller& caller) {
  const events::Stopwatch stopwatch;
  const auto began = std::chrono::steady_clock::now();
  const CUresult status = call_driver(hook, arguments, caller);
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - began;
  enter(hook.details.api, arguments, status, caller, [&](DriverCall& call) {
    auto& copies = std::get<Copies>(call);
    copies.stopwatch = stopwatch;
    copies.duration = duration;
  });
  return status;
}

/// The pool must not be queried once the driver has begun to destroy it, so the tracker is told first.
[[gnu::cold, gnu::noinline]] CUresult follow_pool_destruction(const ApiHook& hook, const Words& arguments,
                                                              const Caller& caller) {
  guarded([&] { watcher->tracker.record(hook.details.api.decode(arguments, {}), caller); });
  return call_driver(hook, arguments, caller);
}

[[gnu::hot, gnu::noinline]] CUresult follow_call(const ApiHook& hook, const Words& arguments) {
  if (!is_watching()) return static_cast<CUresult>(hook.call_original(arguments));
  Caller caller{.native = native_caller,
                .is_host_memory = is_host_memory,
                .fingerprint = fingerprint,
                .self_reported = events::SelfReported::is_open(),
                .ticket = watcher->tracker.ticket()};
  const Api& api = hook.details.api;
  if (api.kind == Api::Kind::copy) return follow_copy(hook, arguments, caller);
  if (api.kind == Api::Kind::pool_destruction) return follow_pool_destruction(hook, arguments, caller);
  const CUresult status = call_driver(hook, arguments, caller);
  enter(api, arguments, status, caller, [](DriverCall& /*which is complete*/) {});
  return status;
}

[[gnu::noinline]] CUresult follow_context_call(const hooks::Hook<ContextApi>& hook, const Words& arguments) {
  const std::uint64_t began = watcher->contexts.generation();
  const auto status = static_cast<CUresult>(hook.call_original(arguments));
  if (status == CUDA_SUCCESS && is_watching())
    guarded([&] { watcher->contexts.follow(hook.details.effect, arguments, began); });
  return status;
}

/// A function that this version of the driver lacks is passed over.
void install_hooks(const DriverLibrary& driver) {
  hooks::Detours detours;
  for (const std::span<const Api> apis : {memory_apis(), copy_apis()}) {
    for (const Api& api : apis) {
      if (void* const function = driver.try_find(api.symbol)) {
        const TimedApi timed{api, Call{api.name(), CallKind::driver}};
        hooks::HookTable<TimedApi, max_apis, follow_call>::add(detours, api.symbol, function, timed);
      }
    }
  }
  for (const ContextApi& api : context_apis()) {
    if (void* const function = driver.try_find(api.symbol)) {
      hooks::HookTable<ContextApi, max_context_apis, follow_context_call>::add(detours, api.symbol, function, api);
    }
  }
  detours.apply();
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

void watch_driver(const DriverLibrary& driver) {
  watcher = new Watcher{driver};
  if (std::atexit(take_last_reading) != 0) throw SystemError{"there is no room for another exit handler"};
  install_hooks(driver);
  events::watched_caches::answer_with([](const void* address) noexcept {
    bool is_counted = false;
    if (is_watching()) guarded([&] { is_counted = watcher->tracker.counts(reinterpret_cast<Address>(address)); });
    return is_counted;
  });
}

}  // namespace tidemark::inject

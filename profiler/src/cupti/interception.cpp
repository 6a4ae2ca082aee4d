#include "cupti/interception.hpp"

#include <atomic>
#include <exception>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"

namespace tidemark::cupti {
namespace {

struct SharedCupti {
  const Library& library;
  Subscription& subscription;
  ActivityArbiter& activity;
  BirthProcess birth;
};

/// Never destroyed, as profilers call CUPTI from exit handlers.
constinit std::atomic<SharedCupti*> shared_cupti = nullptr;

Subscription& shared_subscription() { return shared_cupti.load()->subscription; }
ActivityArbiter& shared_activity() { return shared_cupti.load()->activity; }

/// CUPTI calls some of its own functions too.
bool is_intercepted(const void* caller) {
  const SharedCupti* const shared = shared_cupti;
  return shared != nullptr && shared->birth.is_current() && !shared->library.contains(caller);
}

/// The one handler that needs no driver.
struct ReadClock {
  CUptiResult operator()(auto /*original*/, std::uint64_t* time) const { return shared_activity().get_timestamp(time); }
};

/// Stands in for one function. `Handler` is given the original and the arguments; `Tag` is a type of this function's
/// own, so that each has its own `original`.
template <class Tag, class Function, class Handler>
struct Replacement;

template <class Tag, class... Parameters, class Handler>
struct Replacement<Tag, CUptiResult(Parameters...), Handler> {
  static inline constinit CUptiResult (*original)(Parameters...) = nullptr;

  static CUptiResult CUPTIAPI call(Parameters... arguments) noexcept {
    if (!is_intercepted(__builtin_return_address(0))) return original(arguments...);
    // Another copy has the driver's one subscription, which this copy would take for its own.
    if (shared_subscription().has_ended() && !std::is_same_v<Handler, ReadClock>)
      return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    try {
      return Handler{}(original, arguments...);
    } catch (const std::exception& error) {
      diagnose(std::string{"a call that the program made to CUPTI has failed: "} + error.what());
      return CUPTI_ERROR_UNKNOWN;
    }
  }
};

class Interceptor {
 public:
  explicit Interceptor(Library& library) : library_{library} {}

  /// A function that this version of CUPTI lacks is passed over.
  template <class Function, class Tag, class Handler>
  void add(const char* name, Tag /*tag*/, Handler /*handler*/) {
    using Replaced = Replacement<Tag, Function, Handler>;
    void* const function = library_.try_find(name);
    if (function == nullptr) return;
    void* const trampoline = detours_.add(name, function, reinterpret_cast<void*>(&Replaced::call));
    Replaced::original = reinterpret_cast<Function*>(trampoline);
    trampolines_.emplace_back(name, trampoline);
  }

  void apply() {
    detours_.apply();
    for (const auto& [name, trampoline] : trampolines_) library_.bypass(name, trampoline);
  }

 private:
  Library& library_;
  hooks::Detours detours_;
  std::vector<std::pair<const char*, void*>> trampolines_;
};

#define TIDEMARK_INTERCEPT_AS(Function, function, ...) interceptor.add<Function>(#function, [] {}, __VA_ARGS__)
#define TIDEMARK_INTERCEPT(function, ...) TIDEMARK_INTERCEPT_AS(decltype(function), function, __VA_ARGS__)

// The handlers.

template <auto member>
constexpr auto to_subscription =
    [](auto /*original*/, auto... arguments) { return (shared_subscription().*member)(arguments...); };

template <auto member>
constexpr auto to_arbiter =
    [](auto /*original*/, auto... arguments) { return (shared_activity().*member)(arguments...); };

template <bool on>
constexpr auto switch_kind = [](auto original, CUpti_ActivityKind kind) {
  return shared_activity().switch_kind(nullptr, kind, on, [&] { return original(kind); });
};

template <bool on>
constexpr auto switch_kind_in_context = [](auto original, CUcontext context, CUpti_ActivityKind kind) {
  return shared_activity().switch_kind(context, kind, on, [&] { return original(context, kind); });
};

/// Records of one function of an API count as that API's kind.
CUptiResult switch_one_function(CUpti_ActivityKind kind, decltype(&cuptiActivityEnableDriverApi) original,
                                CUpti_CallbackId id, std::uint8_t on) {
  const auto call = [&] { return original(id, on); };
  return on != 0 ? shared_activity().switch_kind(nullptr, kind, true, call) : shared_activity().run(call);
}

constexpr auto pause_tracer = [](auto original, auto... arguments) {
  return shared_activity().run([&] { return original(arguments...); });
};

constexpr auto end_tracer = [](auto original, auto... arguments) {
  shared_activity().surrender();
  return original(arguments...);
};

void intercept_callback_api(Interceptor& interceptor) {
  TIDEMARK_INTERCEPT(cuptiSubscribe, [](auto /*original*/, auto... arguments) {
    return shared_subscription().subscribe(arguments..., nullptr);
  });
  TIDEMARK_INTERCEPT(cuptiSubscribe_v2, [](auto /*original*/, auto handle, auto callback, auto data, auto parameters) {
    // Such a subscriber will use the second activity API, and may first read the clock.
    if (shared_subscription().asks_for_multiple(parameters)) shared_activity().surrender();
    return shared_subscription().subscribe(handle, callback, data, parameters);
  });
  TIDEMARK_INTERCEPT(cuptiUnsubscribe, to_subscription<&Subscription::unsubscribe>);
  TIDEMARK_INTERCEPT(cuptiEnableCallback, to_subscription<&Subscription::enable_callback>);
  TIDEMARK_INTERCEPT(cuptiEnableDomain, to_subscription<&Subscription::enable_domain>);
  TIDEMARK_INTERCEPT(cuptiEnableAllDomains, to_subscription<&Subscription::enable_all_domains>);
  TIDEMARK_INTERCEPT(cuptiGetCallbackState, to_subscription<&Subscription::get_callback_state>);
  // The real one would end Tidemark's subscription too, and renewing that from a callback crashes CUPTI 13.0.
  TIDEMARK_INTERCEPT(cuptiFinalize, [](auto /*original*/) {
    shared_activity().finalize();
    shared_subscription().drop_program();
    return CUPTI_SUCCESS;
  });
}

void intercept_activity_api(Interceptor& interceptor) {
  TIDEMARK_INTERCEPT(cuptiActivityRegisterCallbacks, to_arbiter<&ActivityArbiter::register_callbacks>);
  TIDEMARK_INTERCEPT(cuptiActivityRegisterTimestampCallback, to_arbiter<&ActivityArbiter::register_clock>);
  TIDEMARK_INTERCEPT(cuptiGetTimestamp, ReadClock{});
  TIDEMARK_INTERCEPT(cuptiActivityEnable, switch_kind<true>);
  TIDEMARK_INTERCEPT(cuptiActivityEnableAndDump, switch_kind<true>);
  TIDEMARK_INTERCEPT(cuptiActivityDisable, switch_kind<false>);
  TIDEMARK_INTERCEPT(cuptiActivityEnableContext, switch_kind_in_context<true>);
  TIDEMARK_INTERCEPT(cuptiActivityDisableContext, switch_kind_in_context<false>);
  TIDEMARK_INTERCEPT(cuptiActivityEnableDriverApi,
                     [](auto... call) { return switch_one_function(CUPTI_ACTIVITY_KIND_DRIVER, call...); });
  TIDEMARK_INTERCEPT(cuptiActivityEnableRuntimeApi,
                     [](auto... call) { return switch_one_function(CUPTI_ACTIVITY_KIND_RUNTIME, call...); });
  TIDEMARK_INTERCEPT(cuptiActivitySetAttribute, pause_tracer);
}

/// The first calls of the APIs for hardware counters, and of CUPTI 13.2's second activity API. They disturb the tracing
/// of kernels or are disturbed by it, and their ends are not followed.
void intercept_other_apis(Interceptor& interceptor) {
  TIDEMARK_INTERCEPT_AS(CUptiResult(void*), cuptiProfilerInitialize, end_tracer);
  TIDEMARK_INTERCEPT_AS(CUptiResult(void*), cuptiPCSamplingEnable, end_tracer);
  using RegisterCallbacks = CUptiResult(CUpti_SubscriberHandle, void*, void*);
  TIDEMARK_INTERCEPT_AS(RegisterCallbacks, cuptiActivityRegisterCallbacks_v2, end_tracer);
  using SetAttribute = CUptiResult(CUpti_SubscriberHandle, CUpti_ActivityAttribute, std::size_t*, void*);
  TIDEMARK_INTERCEPT_AS(SetAttribute, cuptiActivitySetAttribute_v2, end_tracer);
}

}  // namespace

void intercept_calls(Library& library, Subscription& subscription, ActivityArbiter& activity) {
  Interceptor interceptor{library};
  intercept_callback_api(interceptor);
  intercept_activity_api(interceptor);
  intercept_other_apis(interceptor);
  interceptor.apply();
  shared_cupti = new SharedCupti{library, subscription, activity};
}

}  // namespace tidemark::cupti

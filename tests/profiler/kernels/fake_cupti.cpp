// A stand-in for CUPTI's callback API, so that kernel tracing can be run with no GPU. Like CUPTI 13.3, it takes several
// subscribers only if the first allowed that. With FAKE_CUPTI_12 defined, it has only the functions and ids of 12.8.

#include "profiler/kernels/fake_cupti.hpp"

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <dlfcn.h>

struct CUpti_Subscriber_st {  // NOLINT(readability-identifier-naming): CUPTI's name
  CUpti_CallbackFunc callback;
  void* data;
  // CUPTI has a flag for each callback and one for each domain, and tells the driver only of a flag that changes.
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
  std::set<CUpti_CallbackDomain> domains;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled_in_driver;
};

namespace {

#ifdef FAKE_CUPTI_12
constexpr CUpti_CallbackId ids_in_a_domain = 782;
#else
constexpr CUpti_CallbackId ids_in_a_domain = CUPTI_DRIVER_TRACE_CBID_SIZE;
#endif

struct Callbacks {
  std::mutex mutex;
  std::list<CUpti_Subscriber_st> subscribers;
  bool is_attached = false;
  std::optional<bool> allows_multiple;  ///< as the first subscriber chose
};

Callbacks& state = *new Callbacks;

bool call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  std::vector<std::pair<CUpti_CallbackFunc, void*>> listeners;
  {
    const std::scoped_lock lock{state.mutex};
    for (const CUpti_Subscriber_st& one : state.subscribers) {
      if (one.enabled.contains({domain, id}) && one.enabled_in_driver.contains({domain, id})) {
        listeners.emplace_back(one.callback, one.data);
      }
    }
  }
  for (const auto& [callback, data] : listeners) callback(data, domain, id, details);
  return !listeners.empty();
}

CUptiResult with_subscriber(CUpti_SubscriberHandle handle, const auto& act) {
  const std::scoped_lock lock{state.mutex};
  const auto found = std::ranges::find(state.subscribers, handle, [](auto& one) { return &one; });
  if (found == state.subscribers.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  act(found);
  return CUPTI_SUCCESS;
}

/// Returns whether it has changed.
template <class Key>
bool set_flag(std::set<Key>& flags, const Key& key, std::uint32_t on) {
  return on != 0 ? flags.insert(key).second : flags.erase(key) != 0;
}

void* own_handle() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(own_handle), &library);
  return dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
}

CUptiResult add_subscriber(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                           CUpti_SubscriberParams* parameters) {
  if (const char* holder = std::getenv("FAKE_CUPTI_HOLDER")) {  // NOLINT(concurrency-mt-unsafe): nothing calls setenv
    if (parameters != nullptr)
      std::string_view{holder}.copy(parameters->oldSubscriberName, parameters->oldSubscriberSize);
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  constexpr std::size_t allow_multiple_at = 32;
  const bool allows_multiple = parameters != nullptr && parameters->structSize > allow_multiple_at &&
                               reinterpret_cast<const char*>(parameters)[allow_multiple_at] != 0;
  if (!tidemark::test::attach_cupti()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  const std::scoped_lock lock{state.mutex};
  if (!state.allows_multiple) state.allows_multiple = allows_multiple;
  if (state.allows_multiple != allows_multiple || !(allows_multiple || state.subscribers.empty())) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  *handle = &state.subscribers.emplace_back(callback, data);
  return CUPTI_SUCCESS;
}

}  // namespace

bool tidemark::test::attach_cupti() {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (driver == nullptr || state.is_attached) return true;
  constexpr std::string_view tool_callbacks = "\x2c\x8e\x0a\xd8\x07\x10\xab\x4e\x90\xdd\x54\x71\x9f\xe5\xf7\x4b";
  const void* table = nullptr;
  reinterpret_cast<decltype(&cuGetExportTable)>(dlsym(driver, "cuGetExportTable"))(
      &table, reinterpret_cast<const CUuuid*>(tool_callbacks.data()));

  auto* const tool = static_cast<void**>(dlsym(driver, "fake_attached_cupti"));
  if (tool == nullptr) return true;  // the driver is real
  if (*tool != nullptr) return false;
  *tool = own_handle();
  state.is_attached = true;
  return true;
}

std::size_t tidemark::test::count_enabled_callbacks() {
  const std::scoped_lock lock{state.mutex};
  std::size_t count = 0;
  for (const CUpti_Subscriber_st& one : state.subscribers) count += one.enabled.size();
  return count;
}

bool tidemark::test::report_call(CUpti_CallbackId id, const void* parameters, CUresult result,
                                 std::uint32_t correlation, const std::function<void()>& work) {
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = parameters,
                          .functionReturnValue = &result,
                          .correlationId = correlation};
  call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  work();
  data.callbackSite = CUPTI_API_EXIT;
  return call_back(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): CUPTI's names
extern "C" {

#ifdef FAKE_CUPTI_12
CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = std::getenv("FAKE_CUPTI_IS_OLD") != nullptr ? 24 : 26;  // NOLINT(concurrency-mt-unsafe)
  return CUPTI_SUCCESS;
}
#else
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                              CUpti_SubscriberParams* parameters) {
  return add_subscriber(handle, callback, data, parameters);
}

/// Only its presence counts: it marks the versions that take several subscribers.
CUptiResult cuptiActivityEnable_v2() { return CUPTI_ERROR_NOT_SUPPORTED; }
#endif

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  return add_subscriber(handle, callback, data, nullptr);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  return with_subscriber(handle, [](auto one) { state.subscribers.erase(one); });
}

CUptiResult cuptiFinalize() {
  const std::scoped_lock lock{state.mutex};
  state.subscribers.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (id >= ids_in_a_domain) return CUPTI_ERROR_INVALID_PARAMETER;
  return with_subscriber(handle, [&](auto one) {
    if (!set_flag(one->enabled, {domain, id}, on)) return;
    // To the driver, the id 0 stands for the whole domain.
    for (CUpti_CallbackId each = id; each < (id == 0 ? ids_in_a_domain : id + 1); ++each) {
      set_flag(one->enabled_in_driver, {domain, each}, on);
    }
  });
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  return with_subscriber(handle, [&](auto one) {
    const bool has_changed = set_flag(one->domains, domain, on);
    for (CUpti_CallbackId id = 1; id < ids_in_a_domain; ++id) {
      set_flag(one->enabled, {domain, id}, on);
      if (has_changed) set_flag(one->enabled_in_driver, {domain, id}, on);
    }
  });
}

CUptiResult cuptiGetCallbackState(uint32_t* on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                  CUpti_CallbackId id) {
  return with_subscriber(handle, [&](auto one) { *on = one->enabled.contains({domain, id}) ? 1 : 0; });
}

CUptiResult cuptiGetLastError() { return CUPTI_SUCCESS; }
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

/// Reports a driver call that has had this result. Returns whether anybody was listening for it.
bool fake_driver_call(CUpti_CallbackId id, const void* parameters, CUresult result) {
  return tidemark::test::report_call(id, parameters, result, 0, [] {});
}
}
#pragma GCC visibility pop

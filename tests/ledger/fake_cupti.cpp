// A stand-in for CUPTI and the driver behind it, so that the injection library can be run with no GPU. A test copies it
// to a file named libcupti.so.13.

#include <cstdlib>
#include <map>
#include <new>
#include <set>
#include <string_view>
#include <utility>

#include <cupti.h>

namespace {

CUpti_CallbackFunc subscriber = nullptr;
void* subscriber_data = nullptr;
auto& enabled = *new std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>>;
auto* current_context = reinterpret_cast<CUcontext>(1);
auto& devices = *new std::map<CUcontext, uint32_t>{{current_context, 0}};

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): CUPTI's names
extern "C" {

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback, void* data,
                              CUpti_SubscriberParams* parameters) {
  if (const char* holder = std::getenv("FAKE_CUPTI_HOLDER")) {  // NOLINT(concurrency-mt-unsafe): nothing calls setenv
    std::string_view{holder}.copy(parameters->oldSubscriberName, parameters->oldSubscriberSize);
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  subscriber = callback;
  subscriber_data = data;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle /*handle*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  enabled.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  if (std::getenv("FAKE_CUPTI_THROWS") != nullptr) throw std::bad_alloc{};  // NOLINT(concurrency-mt-unsafe)
  *device = devices.at(context);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

void fake_use_context(CUcontext context) { current_context = context; }

/// Its handle may be that of an earlier one.
void fake_create_context(CUcontext context, uint32_t device) {
  devices[context] = device;
  const CUpti_ResourceData data{.context = context};
  subscriber(subscriber_data, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
}

/// Reports a driver call that has had this result. Returns whether anybody was listening for it.
bool fake_driver_call(CUpti_CallbackId id, const void* parameters, CUresult result) {
  if (!enabled.contains({CUPTI_CB_DOMAIN_DRIVER_API, id})) return false;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData data{
        .callbackSite = site, .functionParams = parameters, .functionReturnValue = &result, .context = current_context};
    subscriber(subscriber_data, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }
  return true;
}
}
#pragma GCC visibility pop

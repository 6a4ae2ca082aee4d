#include "cupti/client.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::cupti {
namespace {

/// By its soname, which gives the copy that is in the process already if there is one.
void* load_cupti() {
  void* library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NODELETE);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the error per thread
  if (library == nullptr) throw SystemError{fmt::format("CUPTI cannot be loaded: {}", dlerror())};
  return library;
}

}  // namespace

Client* Client::get() noexcept {
  static Client* const client = []() -> Client* {
    try {
      return new Client;
    } catch (const std::exception& error) {
      diagnose(fmt::format("{}. The program runs on, and what CUPTI would show is not seen", error.what()));
      return nullptr;
    }
  }();
  return client;
}

Client::Client() : library_{load_cupti()} {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  CUpti_SubscriberParams parameters{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                    .subscriberName = "Tidemark",
                                    .oldSubscriberName = holder.data(),
                                    .oldSubscriberSize = holder.size() - 1};
  const CUptiResult result = TIDEMARK_CUPTI(*this, cuptiSubscribe_v2)(&subscriber_, dispatch, this, &parameters);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw SystemError{fmt::format("CUPTI serves one tool at a time, and {} holds it",
                                  holder[0] != '\0' ? printable(holder.data()) : "another")};
  }
  check(result, "cuptiSubscribe_v2");
}

void* Client::find(const char* name) const {
  void* function = dlsym(library_, name);
  if (function == nullptr) throw SystemError{fmt::format("this copy of CUPTI has no {}", name)};
  return function;
}

void Client::check(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  TIDEMARK_CUPTI(*this, cuptiGetResultString)(result, &name);
  throw SystemError{fmt::format("{} failed with {}", call, name)};
}

void Client::listen(CUpti_CallbackDomain domain, std::span<const CUpti_CallbackId> ids, Handler handler) {
  handlers_.at(domain).store(handler, std::memory_order_release);
  const auto enable = TIDEMARK_CUPTI(*this, cuptiEnableCallback);
  for (const CUpti_CallbackId id : ids) check(enable(1, subscriber_, domain, id), "cuptiEnableCallback");
}

void CUPTIAPI Client::dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  static_cast<Client*>(self)->handlers_[domain].load(std::memory_order_acquire)(domain, id, data);
}

}  // namespace tidemark::cupti

#include "cupti/client.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "cupti/library.hpp"

namespace tidemark::cupti {
namespace {

/// CUPTI knows the name only of a tool that has given it one, which compute-sanitizer does not.
std::string name_of_holder(std::string_view given) {
  if (!given.empty() && given != "<not provided>") return printable(given);
  const bool is_sanitizer = dlopen("libsanitizer-public.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  return is_sanitizer ? "compute-sanitizer" : "one that gave no name, such as a profiler,";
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

Client::Client() : library_{load_library()} {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  CUpti_SubscriberParams parameters{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                    .subscriberName = "Tidemark",
                                    .oldSubscriberName = holder.data(),
                                    .oldSubscriberSize = holder.size() - 1};
  const CUptiResult result = TIDEMARK_CUPTI(*this, cuptiSubscribe_v2)(&subscriber_, dispatch, this, &parameters);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw SystemError{fmt::format("CUPTI serves one tool at a time, and {} holds it", name_of_holder(holder.data()))};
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
  for (const CUpti_CallbackId id : ids) {
    listened_.at(domain).at(id) = true;
    enable(domain, id, true);
  }
}

void Client::overhear(std::span<const CUpti_CallbackId> ids, Handler handler) {
  second_handler_ = handler;
  for (CUpti_CallbackId id = 0; id < max_ids; ++id) {
    const bool wanted = std::ranges::find(ids, id) != ids.end();
    if (overheard_[id].exchange(wanted) != wanted && !listened_[CUPTI_CB_DOMAIN_DRIVER_API][id]) {
      enable(CUPTI_CB_DOMAIN_DRIVER_API, id, wanted);
    }
  }
}

void Client::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
  check(TIDEMARK_CUPTI(*this, cuptiEnableCallback)(on ? 1 : 0, subscriber_, domain, id), "cuptiEnableCallback");
}

void CUPTIAPI Client::dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const Client& client = *static_cast<Client*>(self);
  if (id >= max_ids) return;
  if (client.listened_[domain][id]) client.handlers_[domain].load(std::memory_order_acquire)(domain, id, data);
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && client.overheard_[id]) client.second_handler_.load()(domain, id, data);
}

}  // namespace tidemark::cupti

#include "cupti/subscription.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::cupti {
namespace {

/// CUpti_SubscriberParams as it is from CUPTI 13.2.
struct SubscriberParameters {
  std::size_t struct_size;
  const char* name;
  char* holder;
  std::size_t holder_size;
  std::uint8_t allow_multiple;
};

bool allows_multiple(const Library& library) { return library.try_find("cuptiActivityEnable_v2") != nullptr; }

/// CUPTI 12 has only the form without parameters.
CUptiResult subscribe_to(const Library& library, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                         void* data, CUpti_SubscriberParams* parameters) {
  if (library.try_find("cuptiSubscribe_v2") == nullptr)
    return TIDEMARK_CUPTI(library, cuptiSubscribe)(handle, callback, data);
  return TIDEMARK_CUPTI(library, cuptiSubscribe_v2)(handle, callback, data, parameters);
}

/// CUPTI knows the name only of a tool that has given it one, which compute-sanitizer does not.
std::string name_of_holder(std::string_view given) {
  if (!given.empty() && !given.ends_with("<not provided>")) return printable(given);
  const bool is_sanitizer = dlopen("libsanitizer-public.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  return is_sanitizer ? "compute-sanitizer" : "one that gave no name, such as the program's own profiler,";
}

/// A bit for each call that this thread is in, the innermost lowest: whether the program was told of its entry.
constinit thread_local std::uint64_t entries_passed_on = 0;

}  // namespace

Subscription::Subscription(const Library& library) : library_{library} {
  try {
    open(false);
  } catch (const SystemError&) {
    if (!allows_multiple(library)) throw;
    open(true);  // whoever came first may have allowed others
    is_one_of_several_ = true;
  }
}

void Subscription::open(bool allow_multiple) {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  SubscriberParameters parameters{
      .struct_size = allow_multiple ? sizeof parameters : offsetof(SubscriberParameters, allow_multiple),
      .name = "Tidemark",
      .holder = holder.data(),
      .holder_size = holder.size() - 1,
      .allow_multiple = static_cast<std::uint8_t>(allow_multiple)};
  const CUptiResult result =
      subscribe_to(library_, &handle_, dispatch, this, reinterpret_cast<CUpti_SubscriberParams*>(&parameters));
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw SystemError{fmt::format("CUPTI serves one tool at a time, and {} holds it", name_of_holder(holder.data()))};
  }
  library_.check(result, "cuptiSubscribe");
}

void Subscription::end() {
  const std::scoped_lock lock{mutex_};
  has_ended_ = true;
  TIDEMARK_CUPTI(library_, cuptiUnsubscribe)(handle_);
}

bool Subscription::asks_for_multiple(const CUpti_SubscriberParams* parameters) const {
  return allows_multiple(library_) && parameters != nullptr &&
         parameters->structSize > offsetof(SubscriberParameters, allow_multiple) &&
         reinterpret_cast<const std::uint8_t*>(parameters)[offsetof(SubscriberParameters, allow_multiple)] != 0;
}

void Subscription::listen(std::span<const CUpti_CallbackId> ids, Handler handler) {
  constexpr CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API;
  const std::scoped_lock lock{mutex_};
  if (has_ended_) return;
  handler_ = handler;
  for (CUpti_CallbackId id = 0; id < max_ids; ++id) {
    const bool wanted = std::ranges::find(ids, id) != ids.end();
    if (listened_[id].exchange(wanted) != wanted && !enabled_by_program_[domain][id])
      enable_if_known(domain, id, wanted);
  }
}

bool Subscription::is_wanted_by_tidemark(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  return domain == CUPTI_CB_DOMAIN_DRIVER_API && listened_[id];
}

CUptiResult Subscription::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const {
  return TIDEMARK_CUPTI(library_, cuptiEnableCallback)(on ? 1 : 0, handle_, domain, id);
}

// CUPTI refuses calls that are newer than it, and some that are newer than the driver. The program cannot make the
// latter, and must not find the refusal as its last error.
void Subscription::enable_if_known(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const {
  const CUptiResult result = enable(domain, id, on);
  if (result != CUPTI_ERROR_INVALID_PARAMETER) return library_.check(result, "cuptiEnableCallback");
  TIDEMARK_CUPTI(library_, cuptiGetLastError)();
}

// Tidemark comes first, as the program may unsubscribe or finalize in its callback.
void CUPTIAPI Subscription::dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const Subscription& all = *static_cast<Subscription*>(self);
  if (static_cast<std::size_t>(domain) >= max_domains || id >= max_ids) return;
  if (all.is_wanted_by_tidemark(domain, id)) all.handler_.load()(*static_cast<const CUpti_CallbackData*>(data));
  all.pass_to_program(domain, id, data);
  // No tail call: with a return address in CUPTI, the callback's own last call would be taken for CUPTI's.
  asm volatile("");
}

void Subscription::pass_to_program(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) const {
  bool is_wanted = enabled_by_program_[domain][id];
  // A call that Tidemark follows may be under way as the program enables it. Its exit must not come alone.
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_ENTER) {
      entries_passed_on = (entries_passed_on << 1U) | (is_wanted ? 1U : 0U);
    } else {
      is_wanted = is_wanted && (entries_passed_on & 1U) != 0;
      entries_passed_on >>= 1U;
    }
  }
  if (!is_wanted) return;
  if (const CUpti_CallbackFunc callback = program_callback_) callback(program_data_, domain, id, data);
}

CUptiResult Subscription::subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                                    CUpti_SubscriberParams* parameters) {
  const std::scoped_lock lock{mutex_};
  if (handle == nullptr || is_lent_ || is_one_of_several_) {
    if (is_lent_ && asks_for_multiple(parameters)) {
      diagnose("the program has two profilers at once. CUPTI refuses the second, as Tidemark subscribed before either");
    }
    return subscribe_to(library_, handle, callback, data, parameters);
  }
  program_data_ = data;
  program_callback_ = callback;
  is_lent_ = true;
  has_been_lent_ = true;
  *handle = handle_;
  return CUPTI_SUCCESS;
}

CUptiResult Subscription::unsubscribe(CUpti_SubscriberHandle handle) {
  if (handle != handle_) return TIDEMARK_CUPTI(library_, cuptiUnsubscribe)(handle);
  drop_program();
  return CUPTI_SUCCESS;
}

void Subscription::drop_program() {
  const std::scoped_lock lock{mutex_};
  for (std::size_t domain = 0; domain < max_domains; ++domain) enable_for_program(domain, false);
  program_callback_ = nullptr;
  is_lent_ = false;
}

CUptiResult Subscription::enable_callback(std::uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                          CUpti_CallbackId id) {
  const std::scoped_lock lock{mutex_};
  if (handle != handle_ || static_cast<std::size_t>(domain) >= max_domains || id >= max_ids) {
    return TIDEMARK_CUPTI(library_, cuptiEnableCallback)(on, handle, domain, id);
  }
  const CUptiResult result = enable(domain, id, on != 0 || is_wanted_by_tidemark(domain, id));
  if (result == CUPTI_SUCCESS) enabled_by_program_[domain][id] = on != 0;
  return result;
}

CUptiResult Subscription::enable_domain(std::uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  const std::scoped_lock lock{mutex_};
  if (handle != handle_ || static_cast<std::size_t>(domain) >= max_domains) {
    return TIDEMARK_CUPTI(library_, cuptiEnableDomain)(on, handle, domain);
  }
  return enable_for_program(domain, on != 0) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult Subscription::enable_all_domains(std::uint32_t on, CUpti_SubscriberHandle handle) {
  const std::scoped_lock lock{mutex_};
  if (handle != handle_) return TIDEMARK_CUPTI(library_, cuptiEnableAllDomains)(on, handle);
  for (std::size_t domain = 0; domain < max_domains; ++domain) enable_for_program(domain, on != 0);
  return CUPTI_SUCCESS;
}

// One callback at a time, since Tidemark's own must stay on throughout. That goes for enabling too: CUPTI keeps a flag
// for the whole domain, which only cuptiEnableDomain clears, and while it is set that call tells the driver nothing.
bool Subscription::enable_for_program(std::size_t index, bool on) {
  const auto domain = static_cast<CUpti_CallbackDomain>(index);
  std::size_t refused = 0;
  // CUPTI passes the id 0 to the driver as the whole domain, so disabling it would silence CUPTI's own callbacks too.
  for (CUpti_CallbackId id = 1; id < max_ids; ++id) {
    std::atomic<bool>& is_enabled = enabled_by_program_[domain][id];
    if (is_enabled == on) continue;
    if (is_wanted_by_tidemark(domain, id) || enable(domain, id, on) == CUPTI_SUCCESS) {
      is_enabled = on;
    } else {
      ++refused;
    }
  }
  // A whole domain has ids that CUPTI does not know, and that is no error of the program's.
  if (refused > 0) TIDEMARK_CUPTI(library_, cuptiGetLastError)();
  return refused < max_ids - 1;
}

CUptiResult Subscription::get_callback_state(std::uint32_t* on, CUpti_SubscriberHandle handle,
                                             CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::scoped_lock lock{mutex_};
  const CUptiResult result = TIDEMARK_CUPTI(library_, cuptiGetCallbackState)(on, handle, domain, id);
  if (result == CUPTI_SUCCESS && handle == handle_ && static_cast<std::size_t>(domain) < max_domains && id < max_ids) {
    *on = enabled_by_program_[domain][id] ? 1 : 0;
  }
  return result;
}

}  // namespace tidemark::cupti

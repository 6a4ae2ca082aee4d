#include "cupti/client.hpp"

#include <exception>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "cupti/driver_hook.hpp"
#include "cupti/interception.hpp"

namespace tidemark::cupti {

Client* Client::get() noexcept {
  static Client* const client = []() -> Client* {
    try {
      Library library;
      const bool sees_starts = hook_driver();
      auto* const made = new Client{std::move(library)};
      // If subscribing has not started CUPTI, the program had, and may be tracing with calls that were not seen.
      const bool was_in_use = sees_starts && !has_seen_cupti_start();
      if (was_in_use || made->subscription_.was_used_by_program()) made->activity_.surrender();
      hook_driver();  // CUPTI has loaded it, if the program had not
      give_way_to_other_copies(*made);
      return made;
    } catch (const std::exception& error) {
      diagnose(fmt::format("{}. The program runs on, and its kernels are not traced", error.what()));
      return nullptr;
    }
  }();
  return client;
}

Client::Client(Library library) : library_{std::move(library)}, subscription_{library_}, activity_{library_} {
  try {
    intercept_calls(library_, subscription_, activity_);
  } catch (const SystemError& error) {
    subscription_.end();
    throw SystemError{fmt::format("CUPTI is left to the program, as it cannot be shared: {}", error.what())};
  }
}

bool Client::give_way() {
  // A copy that the program has used keeps the driver for good, so the other would be refused without Tidemark too.
  if (subscription_.has_ended() || subscription_.was_used_by_program() || activity_.was_used_by_program()) return false;
  diagnose(
      "the program is starting its own copy of CUPTI, and the driver serves only one. Tidemark gives way, and "
      "traces no kernels from here on");
  activity_.surrender();
  subscription_.end();
  TIDEMARK_CUPTI(library_, cuptiFinalize)();
  return true;
}

}  // namespace tidemark::cupti

#include "bindings/c/status.hpp"

#include <exception>
#include <string>

#include "tidemark/error.hpp"
#include "tidemark/profiler.hpp"

#include "bindings/c/per_thread.hpp"

namespace tidemark::c {
namespace {

struct LastError {
  std::string message;
};

constinit thread_local bool message_was_lost = false;

tidemark_status fail_with(tidemark_status status, const char* message) noexcept {
  try {
    per_thread<LastError>().message = message;
    message_was_lost = false;
  } catch (const std::exception&) {
    message_was_lost = true;
  }
  return status;
}

}  // namespace

tidemark_status report_exception() noexcept {
  try {
    throw;
  } catch (const InvalidInput& error) {
    return fail_with(TIDEMARK_INVALID_INPUT, error.what());
  } catch (const OutOfMemory& error) {
    return fail_with(TIDEMARK_OUT_OF_MEMORY, error.what());
  } catch (const std::exception& error) {
    return fail_with(TIDEMARK_SYSTEM_ERROR, error.what());
  } catch (...) {
    return fail_with(TIDEMARK_SYSTEM_ERROR, "a handler of the program's threw something that is not a std::exception");
  }
}

}  // namespace tidemark::c

const char* tidemark_last_error() {
  using namespace tidemark::c;
  const char* message = "the system had no room for this error's message";
  if (!message_was_lost) guarded([&] { message = per_thread<LastError>().message.c_str(); });
  return message;
}

const char* tidemark_version() { return tidemark::version(); }

// The one function that the toolchain's cpptrace needs from GCC 14's libstdc++. See backport.py.

#include <exception>

#include <cxxabi.h>

/// The compiler calls this when an exception leaves a noexcept function. Catching the exception first lets the
/// terminate handler print it.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the ABI gives the name
extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

#include "tidemark/api.hpp"

// One policy throughout: bad input and the environment throw the types below, a broken invariant aborts, and releasing
// something never throws but sends a diagnostic.
namespace tidemark {

/// The base of everything that Tidemark throws.
class TIDEMARK_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument, option or file is wrong. The message names it. Nothing has changed.
class TIDEMARK_API InvalidInput : public Error {
 public:
  using Error::Error;
};

/// The driver or the operating system refused a call.
class TIDEMARK_API SystemError : public Error {
 public:
  using Error::Error;
};

/// There is no room for a request. Whatever threw it is still usable.
class TIDEMARK_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// Receives the problems that cannot be thrown. It may run on any thread, and must not throw or call Tidemark.
using DiagnosticHandler = std::function<void(std::string_view message)>;

/// Returns the handler it replaces. An empty one, the default, prints "tidemark: MESSAGE" on standard error.
TIDEMARK_API DiagnosticHandler set_diagnostic_handler(DiagnosticHandler handler);

/// Sends a message to that handler.
TIDEMARK_API void diagnose(std::string_view message) noexcept;

}  // namespace tidemark

#pragma once

#include <exception>
#include <new>

namespace tidemark {

/// What a tool tells its user about an exception. It allocates nothing, as memory may have run out.
inline const char* error_message(const std::exception& error) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&error) == nullptr) return error.what();
  return "out of host memory: this needs more than the machine, or a limit such as ulimit -v, allows";
}

}  // namespace tidemark

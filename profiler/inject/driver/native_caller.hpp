#pragma once

#include <string>
#include <string_view>

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// "libcublas" for a library and "train" for a program. A module of Python's, which may be called anything, goes by its
/// package.
std::string library_name(std::string_view path);

/// Finds the first caller on this thread's stack that is not the driver, CUDA's runtime or Tidemark's profiler.
/// A static runtime is named after whatever it is linked into. A stack that the thread has been through before is
/// neither unwound nor looked up under a lock.
NativeCaller native_caller(Unwind extent);

}  // namespace tidemark::inject

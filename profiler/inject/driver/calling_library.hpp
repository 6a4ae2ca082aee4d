#pragma once

#include <string>
#include <string_view>

#include "tidemark/label.hpp"

namespace tidemark::inject {

/// "libcublas" for a library and "train" for a program. A module of Python's, which may be called anything, goes by its
/// package.
std::string library_name(std::string_view path);

/// The first caller on this thread's stack that is not the driver, CUDA's runtime, CUPTI or Tidemark's profiler. A
/// static runtime is part of whatever it is linked into. After the first sight of each library, it takes no lock of its
/// own.
Label calling_library();

}  // namespace tidemark::inject

#pragma once

#include "tidemark/c_handles.hpp"

// What lies behind the C API's handles, where more than one file needs it.

struct tidemark_runtime {
  tidemark::Runtime runtime;
  bool is_shared = false;
};

struct tidemark_stream {
  tidemark::Stream stream;
};

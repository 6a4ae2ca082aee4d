#include "tidemark/runtime.hpp"

extern "C" TIDEMARK_API void* allocate_in_library(tidemark::Runtime& runtime, const tidemark::Stream& stream) {
  return runtime.allocate_raw(100, stream, {.label = "orphan"});
}

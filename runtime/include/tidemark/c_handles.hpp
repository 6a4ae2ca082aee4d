#pragma once

#include "tidemark/api.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/stream.hpp"
#include "tidemark/tidemark.h"

// For C++ that is handed a handle of the C API, as an extension module is by Python. A result lasts as long as its
// handle. NULL throws InvalidInput.
namespace tidemark {

TIDEMARK_API Runtime& from_c(tidemark_runtime* runtime);
TIDEMARK_API const Stream& from_c(const tidemark_stream* stream);

}  // namespace tidemark

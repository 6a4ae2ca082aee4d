#pragma once

#include <span>
#include <string_view>

#include <cupti.h>

#include "inject/tracker/driver_call.hpp"

// Decodes CUPTI's parameter structs into DriverCalls. Nothing here calls CUPTI or CUDA.
namespace tidemark::inject {

/// The result of a call.
struct Outcome {
  bool succeeded = true;  ///< otherwise it found no room, and has written no results
  int device = 0;         ///< of its context
};

/// A driver function that the tracker follows.
struct Api {
  CUpti_CallbackId id;
  std::string_view symbol;
  DriverCall (*decode)(const void* parameters, Outcome outcome);

  /// As CUDA's manual has it: "cuMemAlloc" for cuMemAlloc_v2.
  constexpr std::string_view name() const { return symbol.substr(0, symbol.find('_')); }
};

/// All that allocate, free or map memory, or concern a pool.
std::span<const Api> memory_apis() noexcept;
std::span<const Api> copy_apis() noexcept;

/// The bytes of its elements, over so many levels of detail. 0 if its memory is to be mapped into it later.
std::size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels);

/// A handle or a host address as a number.
inline std::uint64_t number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::uint64_t number(unsigned long long value) { return value; }

}  // namespace tidemark::inject

/// The Api of that function, whose parameters `read` is given with their own type.
#define TIDEMARK_DRIVER_API(function, read) \
  TIDEMARK_DRIVER_API_AS(CUPTI_DRIVER_TRACE_CBID_##function, #function, function##_params, read)

/// The same, for a function that CUDA 13.0's headers lack. CUPTI never changes a function's id.
#define TIDEMARK_DRIVER_API_AS(id, symbol, Parameters, read)                           \
  Api {                                                                                \
    id, symbol, [](const void* parameters, Outcome outcome) {                          \
      return DriverCall{(read)(*static_cast<const Parameters*>(parameters), outcome)}; \
    }                                                                                  \
  }

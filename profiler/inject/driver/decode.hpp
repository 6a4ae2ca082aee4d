#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include <cupti.h>

#include "tidemark/hook_table.hpp"

#include "inject/tracker/driver_call.hpp"

// Decodes the arguments of the driver's functions into DriverCalls. CUPTI's headers have a struct for each function's
// parameters, which gives them their names and types. Nothing here calls CUPTI or CUDA.
namespace tidemark::inject {

/// The result of a call.
struct Outcome {
  bool succeeded = true;  ///< otherwise it found no room, and has written no results
  int device = 0;         ///< of its context
};

/// A driver function that the tracker follows.
struct Api {
  /// What sets a function apart, before its arguments are decoded.
  enum class Kind : std::uint8_t { queued_release, copy, pool_destruction, other };

  DriverCall (*decode)(const hooks::Words& arguments, Outcome outcome) = nullptr;
  const char* symbol = nullptr;
  Kind kind{};

  /// As CUDA's manual has it: "cuMemAlloc" for cuMemAlloc_v2.
  constexpr std::string_view name() const {
    const std::string_view whole = symbol;
    return whole.substr(0, whole.find('_'));
  }
  /// Whether the null stream stands for the calling thread's own.
  constexpr bool is_per_thread() const { return std::string_view{symbol}.find("_pt") != std::string_view::npos; }
};

/// Room for all the functions below.
inline constexpr std::size_t max_apis = 112;

/// All that allocate, free or map memory, or concern a pool.
std::span<const Api> memory_apis() noexcept;
std::span<const Api> copy_apis() noexcept;

/// The bytes of its elements, over so many levels of detail. 0 if its memory is to be mapped into it later.
std::size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels);

/// A handle or a host address as a number.
inline std::uint64_t number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::uint64_t number(unsigned long long value) { return value; }

/// Becomes a parameter of whatever type it initialises.
struct Argument {
  hooks::Word word;

  template <class Parameter>
  operator Parameter() const {
    using Bits = std::conditional_t<sizeof(Parameter) == sizeof word, hooks::Word, std::uint32_t>;
    return std::bit_cast<Parameter>(static_cast<Bits>(word));
  }
};

/// Gives each member of the struct one argument, in order.
template <class Parameters, std::size_t... taken>
Parameters unpack(const hooks::Words& arguments) {
  if constexpr (requires { Parameters{Argument{taken}..., Argument{}}; }) {
    return unpack<Parameters, taken..., sizeof...(taken)>(arguments);
  } else {
    return {Argument{arguments[taken]}...};
  }
}

/// The Api of a function that has these parameters, which `read` is given with the Outcome.
template <class Parameters, auto read>
constexpr Api api_of(const char* symbol) {
  using Result = std::invoke_result_t<decltype(read), Parameters, Outcome>;
  return {[](const hooks::Words& arguments, Outcome outcome) {
            return DriverCall{read(unpack<Parameters>(arguments), outcome)};
          },
          symbol,
          std::is_same_v<Result, QueuedRelease>     ? Api::Kind::queued_release
          : std::is_same_v<Result, Copies>          ? Api::Kind::copy
          : std::is_same_v<Result, PoolDestruction> ? Api::Kind::pool_destruction
                                                    : Api::Kind::other};
}

}  // namespace tidemark::inject

/// The Api of a function that CUDA 13.0's headers have.
#define TIDEMARK_DRIVER_API(function, read) api_of<function##_params, read>(#function)

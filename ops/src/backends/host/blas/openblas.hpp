#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "tidemark/error.hpp"

#include "backends/host/blas/gate.hpp"
#include "backends/host/launch.hpp"
#include "tensor/view.hpp"

// How the host provider calls OpenBLAS, whose routines come in pairs and take their sizes as `int`.
namespace tidemark::ops {

/// Throws SystemError rather than cut a size short.
inline int openblas_int(Index value) {
  if (!std::in_range<int>(value)) {
    throw SystemError{"OpenBLAS takes sizes and strides below 2^31, and not " + std::to_string(value)};
  }
  return static_cast<int>(value);
}

template <class Parameter, class Argument>
Parameter as_parameter(Argument argument) {
  if constexpr (std::is_same_v<Argument, Index>) {
    return openblas_int(argument);
  } else {
    return static_cast<Parameter>(argument);
  }
}

/// Queues the routine, with each argument converted to its parameter's type. What it returns is stored at `result`.
template <Literal name, class Returned, class... Parameters, class... Arguments>
void launch_routine(Queue& queue, [[maybe_unused]] void* result, Returned (*routine)(Parameters...),
                    Arguments... arguments) {
  launch<name>(queue, [=, ... converted = as_parameter<Parameters>(arguments)] {
    with_openblas([&] {
      if constexpr (std::is_void_v<Returned>) {
        routine(converted...);
      } else {
        *static_cast<Returned*>(result) = routine(converted...);
      }
    });
  });
}

}  // namespace tidemark::ops

/// Queues the routine for f32 or the one for f64, as `type` says, under its own name.
#define TIDEMARK_OPENBLAS(queue, type, result, for_f32, for_f64, ...)                   \
  ((type) == ::tidemark::ElementType::f32                                               \
       ? ::tidemark::ops::launch_routine<#for_f32>(queue, result, for_f32, __VA_ARGS__) \
       : ::tidemark::ops::launch_routine<#for_f64>(queue, result, for_f64, __VA_ARGS__))

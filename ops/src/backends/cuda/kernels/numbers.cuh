#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"

// The element types that arithmetic takes, as kernels work with them.
namespace tidemark::ops {

/// __half and __nv_bfloat16 are worked as float.
template <class T>
using Worked = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
inline constexpr int pack_lanes = widest_access / sizeof(T);

/// Calls `visit` with a value of the type that stands for one of number_types.
template <class Visit>
cudaError_t with_number_type(ElementType type, Visit visit) {
  switch (type) {
    case ElementType::f64:
      return visit(double{});
    case ElementType::f32:
      return visit(float{});
    case ElementType::f16:
      return visit(__half{});
    case ElementType::bf16:
      return visit(__nv_bfloat16{});
    case ElementType::i32:
      return visit(std::int32_t{});
    case ElementType::i64:
      return visit(std::int64_t{});
    default:
      return cudaErrorInvalidValue;
  }
}

}  // namespace tidemark::ops

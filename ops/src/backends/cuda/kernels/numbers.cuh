#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/kernel.cuh"

// The element types that arithmetic takes, as kernels work with them.
namespace tidemark::ops {

/// __half and __nv_bfloat16 are worked as float.
template <class T>
using Worked = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
inline constexpr int pack_lanes = widest_access / sizeof(T);

template <class T, int lanes>
using WorkedPack = std::array<Worked<T>, lanes>;

// These two convert 16-bit elements a word at a time. That takes half the instructions, and a kernel that streams them
// has few to spare.

template <class T, int lanes>
__device__ WorkedPack<T, lanes> widened(const Raw<T, lanes>& raw) {
  WorkedPack<T, lanes> values;
  if constexpr (std::is_same_v<T, __nv_bfloat16> && lanes > 1) {
    const unsigned words[]{raw.x, raw.y, raw.z, raw.w};
    for (int i = 0; i < lanes; ++i)
      values[i] = __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xffff0000);
  } else {
    const Pack<T, lanes> pack = unpack<T, lanes>(raw);
    for (int i = 0; i < lanes; ++i) values[i] = Worked<T>(pack.lane[i]);
  }
  return values;
}

template <class T, int lanes>
__device__ Pack<T, lanes> rounded(const Worked<T> (&values)[lanes]) {
  Pack<T, lanes> pack;
  if constexpr (std::is_class_v<T> && lanes > 1) {
    using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
    Pair pairs[lanes / 2];
    for (int i = 0; i < lanes / 2; ++i) {
      if constexpr (std::is_same_v<T, __half>) {
        pairs[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
      } else {
        pairs[i] = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
      }
    }
    memcpy(&pack, pairs, sizeof pack);
  } else {
    for (int lane = 0; lane < lanes; ++lane) pack.lane[lane] = T(values[lane]);
  }
  return pack;
}

/// A pack goes through __stwb, the default kind of store, as the compiler may split a plain assignment into four.
template <int lanes, class T>
__device__ void store_rounded(T* address, const WorkedPack<T, lanes>& values) {
  const Pack<T, lanes> pack = rounded<T>(std::bit_cast<Pack<Worked<T>, lanes>>(values).lane);
  if constexpr (lanes == 1) {
    *address = pack.lane[0];
  } else {
    uint4 raw;
    memcpy(&raw, &pack, sizeof raw);
    __stwb(reinterpret_cast<uint4*>(address), raw);
  }
}

/// Calls `visit` with a value of the type that stands for a floating-point type.
template <class Visit>
cudaError_t with_floating_type(ElementType type, Visit visit) {
  switch (type) {
    case ElementType::f64:
      return visit(double{});
    case ElementType::f32:
      return visit(float{});
    case ElementType::f16:
      return visit(__half{});
    case ElementType::bf16:
      return visit(__nv_bfloat16{});
    default:
      return cudaErrorInvalidValue;
  }
}

/// The same for any of number_types.
template <class Visit>
cudaError_t with_number_type(ElementType type, Visit visit) {
  if (type == ElementType::i32) return visit(std::int32_t{});
  return type == ElementType::i64 ? visit(std::int64_t{}) : with_floating_type(type, visit);
}

}  // namespace tidemark::ops

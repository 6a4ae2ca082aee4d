// The copies that change the type. An element goes through one of four types that holds it exactly, and the two ends
// are chosen at run time, so there are five kernels where each pair of types would need 182.

#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backends/cuda/copier/kernels.hpp"
#include "backends/cuda/kernels/kernel.cuh"

namespace tidemark::ops {
namespace {

template <class To, class Wide>
__device__ To narrow(Wide value) {
  if constexpr (std::is_class_v<To> && std::is_integral_v<Wide>) {
    return To{static_cast<double>(value)};
  } else if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> && std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<To>;
    if (isnan(value)) return 0;
    if (value >= static_cast<Wide>(Limits::max())) return Limits::max();
    return value <= static_cast<Wide>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
constexpr ElementType type_of = element_type_of<T>;
template <>
constexpr ElementType type_of<__half> = ElementType::f16;
template <>
constexpr ElementType type_of<__nv_bfloat16> = ElementType::bf16;

/// Calls `visit` with a value of whichever of `Types` stands for `type`.
template <class... Types, class Visit>
__device__ void with_type(ElementType type, Visit visit) {
  if (type == ElementType::utf8) type = ElementType::u8;
  static_cast<void>(((type == type_of<Types> && (visit(Types{}), true)) || ...));
}

template <int lanes, class Wide, class... Sources>
__global__ void __launch_bounds__(block_threads) convert(const __grid_constant__ Conversion plan) {
  // A thread with too few steps does the last one again, which spares every type a test.
  const auto places = places_of_thread(plan.nest);

  Wide values[steps_per_thread][lanes] = {};
  with_type<Sources...>(plan.from_type, [&]<class From>(From) {
#pragma unroll
    for (int i = 0; i < steps_per_thread; ++i) {
      const auto pack = *reinterpret_cast<const Pack<From, lanes>*>(static_cast<const From*>(plan.from) + places[i][1]);
      for (int lane = 0; lane < lanes; ++lane) values[i][lane] = static_cast<Wide>(pack.lane[lane]);
    }
  });
  with_type<float, __half, __nv_bfloat16, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
            std::uint16_t, std::uint32_t, std::uint64_t, bool>(plan.to_type, [&]<class To>(To) {
    if constexpr (sizeof(To) * lanes <= widest_access) {
#pragma unroll
      for (int i = 0; i < steps_per_thread; ++i) {
        Pack<To, lanes> pack;
        for (int lane = 0; lane < lanes; ++lane) pack.lane[lane] = narrow<To>(values[i][lane]);
        *reinterpret_cast<Pack<To, lanes>*>(static_cast<To*>(plan.to) + places[i][0]) = pack;
      }
    }
  });
}

auto kernel_for(const Conversion& conversion) -> void (*)(Conversion) {
  switch (conversion.from_type) {
    case ElementType::f32:
    case ElementType::f16:
    case ElementType::bf16:
      return conversion.lanes == 1 ? convert<1, float, float, __half, __nv_bfloat16>
                                   : convert<Conversion::wide_lanes, float, float, __half, __nv_bfloat16>;
    case ElementType::f64:
      return convert<1, double, double>;
    case ElementType::u64:
      return convert<1, std::uint64_t, std::uint64_t>;
    default:
      return convert<1, std::int64_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                     std::uint16_t, std::uint32_t, bool>;
  }
}

}  // namespace

cudaError_t start_kernel(const Conversion& conversion, cudaStream_t stream) {
  return start(kernel_for(conversion), blocks_for(conversion.nest.size), conversion, stream);
}

}  // namespace tidemark::ops

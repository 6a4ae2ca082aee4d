#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "backends/cuda/convolution/kernels.hpp"
#include "backends/cuda/kernels/numbers.cuh"

namespace tidemark::ops::convolution {

/// A thread's access to `lanes` channels of one image, by the offset from a corner that may lie outside the image.
/// Pixels outside read as zeros, and ignore stores. A pixel's lanes take two or four bytes.
///
/// The guards are written in PTX. Given a branch, the compiler moves all the address arithmetic into it, which doubles
/// a kernel's instructions.
template <class T, int lanes, bool channels_last>
class ImageWindow {
 public:
  __device__ ImageWindow(const void* images, Pair plane, int channels, int image, int channel, Pair corner)
      : plane_{plane}, corner_{corner}, pixel_bytes_{(channels_last ? channels : 1) * int{sizeof(T)}} {
    const int area = plane.y * plane.x;
    const int origin = channels_last ? image * area * channels + channel : (image * channels + channel) * area;
    corner_address_ = reinterpret_cast<std::uintptr_t>(static_cast<const T*>(images) + origin);
    corner_address_ = advanced(corner_address_, corner.y * plane.x + corner.x, pixel_bytes_);
  }

  __device__ bool has(int y, int x) const { return unsigned(corner_.x + x) < unsigned(width_of_row(y)); }

  /// From memory that the kernel does not write.
  __device__ void load(int y, int x, float (&values)[lanes]) const {
    std::uint32_t bits = 0;
    asm("{ .reg .pred inside; setp.lt.u32 inside, %2, %3; @inside ld.global.nc.u%4 %0, [%1]; }"
        : "+r"(bits)
        : "l"(address(y, x)), "r"(corner_.x + x), "r"(width_of_row(y)), "n"(pixel_bits));
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if constexpr (std::is_same_v<T, __half>) {
        values[lane] = __ushort_as_half(bits >> 16 * lane);
      } else {
        // A bf16 is the upper half of a float.
        values[lane] = __uint_as_float(sizeof(T) == 4 ? bits : lane == 0 ? bits << 16 : bits & 0xffff0000);
      }
    }
  }

  __device__ void store(int y, int x, const float (&values)[lanes]) const {
    using Bits = std::conditional_t<pixel_bits == 32, std::uint32_t, std::uint16_t>;
    const std::uint32_t bits = std::bit_cast<Bits>(rounded<T, lanes>(values));
    asm volatile("{ .reg .pred inside; setp.lt.u32 inside, %2, %3; @inside st.global.u%4 [%1], %0; }"
                 :
                 : "r"(bits), "l"(address(y, x)), "r"(corner_.x + x), "r"(width_of_row(y)), "n"(pixel_bits));
  }

 private:
  static constexpr int pixel_bits = 8 * sizeof(T) * lanes;

  /// In one instruction, which the compiler would otherwise make several.
  __device__ static std::uintptr_t advanced(std::uintptr_t address, int steps, int step_bytes) {
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(steps), "r"(step_bytes));
    return address;
  }

  __device__ int width_of_row(int y) const { return unsigned(corner_.y + y) < unsigned(plane_.y) ? plane_.x : 0; }

  __device__ std::uintptr_t address(int y, int x) const {
    const std::uintptr_t row = advanced(corner_address_, y * plane_.x, pixel_bytes_);
    return channels_last && x != 0 ? advanced(row, x, pixel_bytes_) : row + x * sizeof(T);
  }

  std::uintptr_t corner_address_;
  Pair plane_;
  Pair corner_;
  int pixel_bytes_;
};

}  // namespace tidemark::ops::convolution

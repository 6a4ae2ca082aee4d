#pragma once

#include <library_types.h>

#include "tidemark/element.hpp"

#include "backends/cuda/vendor.hpp"

// cuBLAS and cuSOLVER have a routine for each type. These let one list of arguments serve them all.
namespace tidemark::ops {

/// For one of the four floating-point types.
constexpr cudaDataType data_type(ElementType type) {
  if (type == ElementType::f64) return CUDA_R_64F;
  if (type == ElementType::f32) return CUDA_R_32F;
  return type == ElementType::f16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// Points to whatever the routine takes.
struct Untyped {
  void* address;

  template <class T>
  operator T*() const noexcept {
    return static_cast<T*>(address);
  }
};

/// alpha or beta, which a routine reads before it returns: a double for f64, and a float for every other type.
class Coefficient {
 public:
  explicit Coefficient(double value) : f64_{value}, f32_{static_cast<float>(value)} {}

  operator const double*() const noexcept { return &f64_; }
  operator const float*() const noexcept { return &f32_; }
  const void* for_type(ElementType type) const noexcept {
    return type == ElementType::f64 ? static_cast<const void*>(&f64_) : &f32_;
  }

 private:
  double f64_;
  float f32_;
};

}  // namespace tidemark::ops

/// As TIDEMARK_VENDOR, with the first routine if `condition` holds and otherwise the second.
#define TIDEMARK_VENDOR_EITHER(condition, first, second, ...)                             \
  ((condition) ? ::tidemark::ops::vendor_call<#first>([&] { return first(__VA_ARGS__); }) \
               : ::tidemark::ops::vendor_call<#second>([&] { return second(__VA_ARGS__); }))

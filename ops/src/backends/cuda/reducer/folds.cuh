#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "backends/cuda/kernels/numbers.cuh"
#include "backends/cuda/reducer/plan.hpp"
#include "backends/interface/sum_of_squares.hpp"

// The four kinds of fold. A thread starts a Running and adds elements to it in the order of their positions, which
// count from the start of its part. It settles that into a Partial, those are merged, and the last gives the Result.
//
// Their variants are selects and multiplications, which hide behind the loads, and not branches or further kernels.
namespace tidemark::ops {

template <class T>
struct Sum {
  static constexpr bool is_integer = std::is_integral_v<T>;
  using Partial = std::conditional_t<is_integer, std::uint64_t, Worked<T>>;
  using Running = Partial;
  using Result = std::conditional_t<is_integer, std::int64_t, T>;

  __device__ bool multiplies() const { return !is_integer && fold.multiplied; }
  __device__ Running start() const { return multiplies() ? 1 : 0; }
  __device__ void add(Running& sum, T element, int /*position*/) const {
    const auto value = static_cast<Partial>(element);
    if constexpr (is_integer) {
      sum += value;
    } else {
      sum = merge(sum, fold.magnitudes ? fabs(value) : value);
    }
  }
  __device__ static Partial settle(Running sum, Index /*first*/) { return sum; }
  __device__ Partial merge(Partial a, Partial b) const { return multiplies() ? a * b : a + b; }
  __device__ Result finish(Partial sum, Index length) const {
    if constexpr (!is_integer) {
      if (fold.averaged) sum /= static_cast<Partial>(length);
    }
    return static_cast<Result>(sum);
  }

  Fold fold;
};

/// A double holds the square of any narrower number, so only f64 has to be scaled.
template <class T>
struct Euclidean {
  static constexpr bool is_scaled = std::is_same_v<T, double>;
  using Partial = std::conditional_t<is_scaled, SumOfSquares, double>;
  using Running = Partial;
  using Result = T;

  __device__ static Running start() { return {}; }
  __device__ static void add(Running& sum, T element, int /*position*/) {
    const double value = static_cast<Worked<T>>(element);
    if constexpr (is_scaled) {
      sum = sum + SumOfSquares::of(value);
    } else {
      sum = fma(value, value, sum);
    }
  }
  __device__ static Partial settle(Running sum, Index /*first*/) { return sum; }
  __device__ static Partial merge(Partial a, Partial b) { return a + b; }
  __device__ static Result finish(Partial sum, Index /*length*/) {
    if constexpr (is_scaled) {
      return sum.root();
    } else {
      return static_cast<Result>(static_cast<float>(sqrt(sum)));
    }
  }

  Fold fold;
};

/// Turns the order of values round, if asked to. Doing it twice changes nothing.
template <class Value>
__device__ Value reverse_if(bool reversed, Value value) {
  if constexpr (std::is_integral_v<Value>) {
    return value ^ -Value{reversed};
  } else {
    return value * (reversed ? Value{-1} : Value{1});
  }
}

/// What an element is compared by.
template <class T>
__device__ Worked<T> key_of(Fold fold, T element) {
  const Worked<T> value = reverse_if(fold.reversed, static_cast<Worked<T>>(element));
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return fold.magnitudes ? fabs(value) : value;
  }
}

template <class Value>
inline constexpr Value least =
    std::is_integral_v<Value> ? std::numeric_limits<Value>::min() : -std::numeric_limits<Value>::infinity();

/// Whether `value` is greater, where NaN is greater than any number.
template <class Value>
__device__ bool beats(Value value, Value best) {
  return !(value <= best) && best == best;
}

template <class T>
struct Greatest {
  using Partial = Worked<T>;
  using Running = Partial;
  using Result = T;

  __device__ static Running start() { return least<Partial>; }
  __device__ void add(Running& best, T element, int /*position*/) const { best = merge(best, key_of(fold, element)); }
  __device__ static Partial settle(Running best, Index /*first*/) { return best; }
  __device__ static Partial merge(Partial a, Partial b) {
#if __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<Partial, float>) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
      return a;
    }
#endif
    return beats(b, a) ? b : a;
  }
  __device__ Result finish(Partial best, Index /*length*/) const {
    return static_cast<Result>(reverse_if(fold.reversed, best));
  }

  Fold fold;
};

template <class Value, class Position>
struct Candidate {
  Value value;
  Position position;
};

template <class T>
struct FirstGreatest {
  using Partial = Candidate<Worked<T>, Index>;
  using Running = Candidate<Worked<T>, int>;
  using Result = Index;

  /// If no element beats this, they are all equal to it, and the first is the answer.
  __device__ static Running start() { return {least<Worked<T>>, 0}; }
  __device__ void add(Running& best, T element, int position) const {
    const Worked<T> value = key_of(fold, element);
    if (beats(value, best.value)) best = {value, position};
  }
  __device__ static Partial settle(Running best, Index first) { return {best.value, first + best.position}; }
  __device__ static Partial merge(Partial a, Partial b) {
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position) ? b : a;
  }
  __device__ static Result finish(Partial best, Index /*length*/) { return best.position; }
  __device__ T value_of(Partial best) const { return static_cast<T>(reverse_if(fold.reversed, best.value)); }

  Fold fold;
};

/// Writes the result with that index, for a TAD of `length` elements.
template <class Kind>
__device__ void store_result(const ReductionPlan& plan, Index index, typename Kind::Partial partial, Index length) {
  const Kind kind{plan.fold};
  if constexpr (requires { kind.value_of(partial); }) {
    if (auto* const values = static_cast<decltype(kind.value_of(partial))*>(plan.values)) {
      values[index] = kind.value_of(partial);
      static_cast<std::int32_t*>(plan.results)[index] = static_cast<std::int32_t>(partial.position);
      return;
    }
  }
  static_cast<typename Kind::Result*>(plan.results)[index] = kind.finish(partial, length);
}

}  // namespace tidemark::ops

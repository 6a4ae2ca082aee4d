#include "tensor/host_copy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

template <class T>
constexpr bool is_narrow = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// Holds every value of T. Going through one of three such types takes 56 loops, where each pair would take 196.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>,
                                std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>, double>;

template <class T>
Wide<T> widen(T value) {
  if constexpr (is_narrow<T>) {
    return value.to_float();
  } else {
    return value;
  }
}

template <class T, class From>
T narrow(From value) {
  if constexpr (is_narrow<T>) {
    return T::from(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

/// Calls `visit` with a value of the C++ type that stands for `type`.
template <class Visit>
void with_type(ElementType type, Visit visit) {
  std::apply([&](auto... each) { ((element_type_of<decltype(each)> == type ? visit(each) : void()), ...); },
             ElementTypes{});
}

template <class From>
void store(const From* values, Index count, const View& to, Index offset, Index step) {
  with_type(to.type, [&]<class T>(T) {
    for (Index i = 0; i < count; ++i) to.as<T>()[offset + i * step] = narrow<T>(values[i]);
  });
}

template <class T>
void convert(const View& from, const View& to, const Loops<2>& loops) {
  constexpr Index chunk = 256;
  std::array<Wide<T>, chunk> values{};
  loops.for_each_run([&](const Loops<2>::Offsets& start) {
    for (Index done = 0; done < loops.run(); done += chunk) {
      const Index count = std::min(chunk, loops.run() - done);
      const T* const source = from.as<T>() + start[1] + done * loops.step(1);
      for (Index i = 0; i < count; ++i) values[static_cast<std::size_t>(i)] = widen(source[i * loops.step(1)]);
      store(values.data(), count, to, start[0] + done * loops.step(0), loops.step(0));
    }
  });
}

/// Keeps every bit, a NaN's too.
template <class T>
void move(const T* from, T* to, const Loops<2>& loops) {
  const Index count = loops.run();
  const Index to_step = loops.step(0);
  const Index from_step = loops.step(1);
  loops.for_each_run([&](const Loops<2>::Offsets& start) {
    for (Index i = 0; i < count; ++i) to[start[0] + i * to_step] = from[start[1] + i * from_step];
  });
}

}  // namespace

void detail::host_copy(const View& from, const View& to) noexcept {
  const Loops<2> loops = loops_in_memory_order(to.layout, from.layout);
  with_type(from.type, [&]<class T>(T) {
    if (to.type == from.type) {
      move(from.as<T>(), to.as<T>(), loops);
    } else {
      convert<T>(from, to, loops);
    }
  });
}

}  // namespace tidemark::ops

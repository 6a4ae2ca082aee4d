#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <variant>

#include "tidemark/api.hpp"

namespace tidemark {

/// An argument or a result, on its way to the call log. It does not own its text.
struct LogValue {
  /// From a number, an enumerator, text or an address. A `char*` is an address, as it may be a buffer yet to be filled.
  template <class T>
  LogValue(const T& from) noexcept {
    if constexpr (std::is_same_v<T, bool>) {
      value = from;
    } else if constexpr (std::is_enum_v<T>) {
      value = LogValue{static_cast<std::underlying_type_t<T>>(from)}.value;
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<double>(from);
    } else if constexpr (std::is_integral_v<T>) {
      value = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{from};
    } else if constexpr (std::is_same_v<T, const char*>) {
      if (from != nullptr) value = std::string_view{from};
    } else if constexpr (std::is_pointer_v<T>) {
      value = reinterpret_cast<const void*>(from);
    } else {
      value = std::string_view{from};
    }
  }

  std::variant<const void*, bool, std::int64_t, std::uint64_t, double, std::string_view> value;
};

/// What the call log will say of a call in progress, beyond what its CallScope knows. It copies what it is given.
class TIDEMARK_API CallLine {
 public:
  CallLine() = default;
  CallLine(const CallLine&) = delete;
  CallLine& operator=(const CallLine&) = delete;
  virtual ~CallLine() = default;

  /// "cuda:0" or "host:0". Until it is told, a call has the device of the call that it is nested in.
  virtual CallLine& device(std::string_view name) = 0;
  virtual CallLine& argument(std::string_view name, LogValue value) = 0;
  virtual CallLine& result(LogValue value) = 0;
};

}  // namespace tidemark

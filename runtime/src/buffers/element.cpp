#include "tidemark/element.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark {
namespace {

constexpr auto sizes = std::apply([](auto... element) { return std::array{sizeof element...}; }, ElementTypes{});
constexpr std::array names{"f64", "f32", "f16", "bf16", "i8",  "i16",  "i32",
                           "i64", "u8",  "u16", "u32",  "u64", "bool", "utf8"};
static_assert(sizes.size() == names.size());

std::size_t position_of(ElementType type) {
  const auto position = static_cast<std::size_t>(type);
  if (position >= names.size()) throw InvalidInput{fmt::format("{} is not an element type", position)};
  return position;
}

/// Straight from the double, since going through a float would round twice.
template <int fraction_bits>
std::uint16_t narrow(double value) {
  constexpr int least_exponent = 2 - (1 << (14 - fraction_bits));
  constexpr std::uint64_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
  constexpr std::uint64_t one = 1;

  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = bits >> 63 << 15;
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  const std::uint64_t fraction = bits & ((one << 52) - 1);
  if (exponent == 1024 && fraction != 0)
    return static_cast<std::uint16_t>(sign | infinity | one << (fraction_bits - 1));

  // Below the least exponent, precision goes instead. A carry out of the fraction lands in the exponent, as it should.
  const int kept_exponent = std::max(exponent, least_exponent);
  const int shift = std::min(52 - fraction_bits + kept_exponent - exponent, 60);
  const std::uint64_t significand = fraction | one << 52;
  const std::uint64_t rounded = (significand + (one << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
  const std::uint64_t magnitude =
      (static_cast<std::uint64_t>(kept_exponent - least_exponent) << fraction_bits) + rounded;
  return static_cast<std::uint16_t>(sign | std::min(magnitude, infinity));
}

}  // namespace

Half Half::from(double value) noexcept { return {narrow<10>(value)}; }

float Half::to_float() const noexcept {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00) return std::bit_cast<float>(sign | 0x7f800000U | magnitude << 13);
  const float unsigned_value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                                 : std::bit_cast<float>((magnitude << 13) + ((127U - 15U) << 23));
  return sign != 0 ? -unsigned_value : unsigned_value;
}

BFloat16 BFloat16::from(double value) noexcept { return {narrow<7>(value)}; }

float BFloat16::to_float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::size_t element_size(ElementType type) { return sizes[position_of(type)]; }

std::string_view to_string(ElementType type) { return names[position_of(type)]; }

}  // namespace tidemark

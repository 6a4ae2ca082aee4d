#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace tidemark::events {

/// The bits of an id, or of a handle that is one pointer, such as a Label or a source_location.
template <class T>
std::uint64_t word_of(T value) noexcept {
  if constexpr (sizeof(T) == sizeof(std::uint64_t)) {
    return std::bit_cast<std::uint64_t>(value);
  } else {
    return std::bit_cast<std::uint32_t>(value);
  }
}

std::size_t hash_of(auto... values) noexcept {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
  std::uint64_t hash = 0;
  ((hash = std::rotl((hash ^ word_of(values)) * golden, 32)), ...);
  return hash;
}

/// Every bit of the result depends on every bit of both words, so it can stand for them. It costs one multiplication.
inline std::uint64_t strong_hash_of(std::uint64_t first, std::uint64_t second) noexcept {
  const __uint128_t product = __uint128_t{first ^ 0x9e3779b97f4a7c15} * (second ^ 0xd6e8feb86659fd93);
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

struct WordHash {
  std::size_t operator()(auto value) const noexcept { return hash_of(value); }
};

}  // namespace tidemark::events

#include "storage/encoding.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark {

std::string_view to_string(Codec codec) {
  return codec == Codec::zstd ? "zstd" : to_string(detail::payload_type(codec));
}

ElementType detail::payload_type(Codec codec) {
  switch (codec) {
    case Codec::zstd:
      return ElementType::u8;
    case Codec::f16:
      return ElementType::f16;
    case Codec::bf16:
      return ElementType::bf16;
  }
  throw InvalidInput{fmt::format("there is no codec {}", static_cast<unsigned>(codec))};
}

void detail::require_valid_elements(ElementType type, std::span<const std::byte> bytes) {
  if (type != ElementType::boolean) return;
  const auto invalid = std::ranges::find_if(bytes, [](std::byte value) { return value > std::byte{1}; });
  if (invalid != bytes.end()) throw InvalidInput{fmt::format("bool {} is neither 0 nor 1", invalid - bytes.begin())};
}

}  // namespace tidemark

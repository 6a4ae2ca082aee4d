#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark {

/// Where to listen.
struct Address {
  /// Reads "PORT", ":PORT" (both loopback), "HOST:PORT" or "[IPV6]:PORT". Throws InvalidInput for anything else.
  TIDEMARK_API static Address parse(std::string_view text);

  std::string text() const { return host + ':' + std::to_string(port); }
  bool operator==(const Address&) const = default;

  std::string host;
  std::uint16_t port = 0;
};

}  // namespace tidemark

#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tidemark::test {

std::uint16_t port_of(const std::string& address);

/// The body of the reply from that port of loopback, or nothing if nobody listens there.
std::optional<std::string> http_get(std::uint16_t port, const std::string& path);

}  // namespace tidemark::test

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <prometheus/metric_family.h>

#include "tidemark/api.hpp"

// What a process says to its launcher: a greeting, and then its metrics once for each byte that it is sent. A message
// is its length in four bytes, and then fields as a recording stores them.
namespace tidemark::run {

struct Handshake {
  std::uint32_t process = 0;
  std::optional<std::uint32_t> rank;
  std::string recording;  ///< empty if it could open none
};

using Metrics = std::vector<prometheus::MetricFamily>;

std::string encode(const Handshake& handshake);
std::string encode(const Metrics& metrics);

// These three throw InvalidInput for bytes that the two above cannot have made.

/// Takes the fields of the first message out of `received`, once all of it has come.
TIDEMARK_API std::optional<std::string> take_message(std::string& received);
TIDEMARK_API Handshake decode_handshake(std::string_view fields);
TIDEMARK_API Metrics decode_metrics(std::string_view fields);

}  // namespace tidemark::run

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <prometheus/metric_family.h>

#include "tidemark/api.hpp"

#include "base/process_identity.hpp"

// The protocol from a process to its launcher. The process sends a handshake, and then its metrics once for each byte
// that it receives. A message is a four-byte length, followed by fields encoded as in a recording.
namespace tidemark::run {

using Handshake = ProcessIdentity;
using Metrics = std::vector<prometheus::MetricFamily>;

std::string encode(const Handshake& handshake);
std::string encode(const Metrics& metrics);

// These three throw InvalidInput for bytes that `encode` cannot have produced.

/// Removes the first message from `received` and returns its fields. Nothing if the message is still incomplete.
TIDEMARK_API std::optional<std::string> take_message(std::string& received);
TIDEMARK_API Handshake decode_handshake(std::string_view fields);
TIDEMARK_API Metrics decode_metrics(std::string_view fields);

}  // namespace tidemark::run

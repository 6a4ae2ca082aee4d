#pragma once

#include <optional>
#include <string>

#include "tools/replay/trace.hpp"

namespace tidemark::replay {

/// The blocks of a PyTorch snapshot's fullest device, beginning with those from before its trace. An event's line is
/// the one that it has in `tidemark export`'s CSV. Nothing if the file is not a pickle. Throws InvalidInput, naming the
/// file and the cause.
std::optional<Trace> read_snapshot_trace(const std::string& path);

}  // namespace tidemark::replay

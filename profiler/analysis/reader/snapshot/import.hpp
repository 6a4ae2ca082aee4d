#pragma once

#include <cstdint>
#include <functional>

#include "tidemark/recording/format.hpp"

#include "analysis/reader/snapshot/unpickler.hpp"

namespace tidemark::recording::snapshot {

/// Turns the pickle of a PyTorch memory snapshot, of `pickle_bytes` in all, into the chunks of a whole recording. Each
/// device has a heap that is `held_at_exit`, and the stream ends with no ExitBegan, as the program was still running.
/// Throws InvalidInput with the cause, and whatever the two functions throw.
void import_snapshot(const ReadBytes& read, std::uint64_t pickle_bytes, const std::function<void(Chunk)>& deliver);

}  // namespace tidemark::recording::snapshot

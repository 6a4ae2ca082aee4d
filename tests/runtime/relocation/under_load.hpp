#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "tidemark/device.hpp"

namespace tidemark::test {

/// Queues work that counts the words of a block that do not have the pattern of `seed`, and then gives the block the
/// pattern of `seed + 1`. A seed of 0 only writes. `thread` tells the callers apart.
using Advance = std::function<void(unsigned thread, void* block, std::size_t bytes, std::uint32_t seed, StreamHandle)>;

/// Keeps the pages of a runtime on that device moving, for TIDEMARK_TEST_SECONDS or else two seconds. Meanwhile four
/// threads advance blocks of up to `unit` bytes without a pause, on streams that the runtime never sees.
void move_pages_under_load(const std::string& device, std::size_t unit, const Advance& advance);

}  // namespace tidemark::test

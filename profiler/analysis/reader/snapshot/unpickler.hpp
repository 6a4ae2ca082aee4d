#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "analysis/reader/snapshot/pickle.hpp"

namespace tidemark::recording::snapshot {

inline constexpr std::uint64_t max_pickle_bytes = std::uint64_t{8} << 30;
inline constexpr std::size_t max_pickle_text_bytes = std::size_t{1} << 20;
inline constexpr std::size_t max_pickle_depth = 64;

/// Puts the next bytes at the start of the buffer, and says how many: 0 at the end.
using ReadBytes = std::function<std::size_t(std::span<char>)>;

/// Reads one pickle of protocol 2 to 5 into `pickle`, and returns its outermost value. It builds plain data only, and
/// takes time and memory in proportion to the bytes. Throws InvalidInput, with the cause, for a pickle that is cut
/// short, damaged or past a limit, or that names a class or a function.
Pickle::Value unpickle(const ReadBytes& read, Pickle& pickle);

}  // namespace tidemark::recording::snapshot

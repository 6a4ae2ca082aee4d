#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark {

inline namespace literals {
constexpr std::size_t operator""_KiB(unsigned long long count) { return count << 10; }
constexpr std::size_t operator""_MiB(unsigned long long count) { return count << 20; }
constexpr std::size_t operator""_GiB(unsigned long long count) { return count << 30; }
}  // namespace literals

/// Reads "4096", "12700MiB" or "12.4 GB", in any letter case. KiB to TiB are powers of 1024, kB to TB of 1000.
/// Throws InvalidInput for anything else, including a bare "12G", which could be either.
TIDEMARK_API std::size_t parse_size(std::string_view text);

/// For people: "512 B", "4.00 KiB", "12.1 GiB".
TIDEMARK_API std::string format_size(std::size_t bytes);

/// For people: "82 ns", "1.25 µs", "41.7 ms", "3.20 s".
TIDEMARK_API std::string format_duration(std::chrono::duration<double> duration);

/// For people: "162,229".
TIDEMARK_API std::string format_count(std::uint64_t count);

/// Valid UTF-8 on one line: control characters and invalid bytes become escapes such as \n and \xff.
TIDEMARK_API std::string printable(std::string_view text);

/// Quotes a user's text for a message: control characters and invalid UTF-8 are escaped, and long text is cut short.
TIDEMARK_API std::string quote(std::string_view text);

}  // namespace tidemark

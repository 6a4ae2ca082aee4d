#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

// How programs' sockets are known in the socket folder.
namespace tidemark::recording {

inline constexpr std::string_view socket_extension = ".socket";

/// Nothing unless it is all digits, and could be a process's id.
std::optional<std::uint32_t> parse_process_id(std::string_view text);

/// Anybody can make a folder in /tmp, so one that another user has put there does not count.
bool is_own_socket(const std::filesystem::path& path);

}  // namespace tidemark::recording

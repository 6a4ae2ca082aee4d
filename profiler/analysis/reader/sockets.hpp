#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tidemark/recording/source.hpp"

// How programs' sockets are known in the socket folder.
namespace tidemark::recording {

inline constexpr std::string_view socket_extension = ".socket";

/// Where it would be.
std::filesystem::path socket_of(std::uint32_t process);

/// Nothing unless it is all digits, and could be a process's id.
std::optional<std::uint32_t> parse_process_id(std::string_view text);

/// Anybody can make a folder in /tmp, so one that another user has put there does not count.
bool is_own_socket(const std::filesystem::path& path);

/// As list_running, but with nothing about runs.
std::vector<Running> list_listening();

}  // namespace tidemark::recording

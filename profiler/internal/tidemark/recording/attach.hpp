#pragma once

#include <filesystem>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark::recording {

/// Where this user's programs put their sockets, each named PID.socket: /tmp/tidemark-UID, or TIDEMARK_SOCKET_FOLDER.
/// It may not exist yet.
TIDEMARK_API std::filesystem::path socket_folder();

// Whoever attaches may send one of these lines, and nothing else is read.

// The answer is in the readings of tidemark_kernel_tracing.
inline constexpr std::string_view kernels_on_request = "kernels on\n";
inline constexpr std::string_view kernels_off_request = "kernels off\n";
/// The answer is a HoldersFound event.
inline constexpr std::string_view holders_request = "holders\n";

}  // namespace tidemark::recording

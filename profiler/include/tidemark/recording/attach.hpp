#pragma once

#include <filesystem>

#include "tidemark/api.hpp"

namespace tidemark::recording {

/// Where this user's programs put their sockets, each named PID.socket: /tmp/tidemark-UID, or TIDEMARK_SOCKET_FOLDER.
/// It may not exist yet.
TIDEMARK_API std::filesystem::path socket_folder();

}  // namespace tidemark::recording

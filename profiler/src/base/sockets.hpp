#pragma once

#include <filesystem>

#include <sys/un.h>

#include "tidemark/api.hpp"

// Local sockets. Both functions throw SystemError, with nothing but the cause.
namespace tidemark::events {

/// Makes a folder for sockets, or checks that the one there is this user's alone.
TIDEMARK_API void prepare_folder(const std::filesystem::path& folder);

TIDEMARK_API sockaddr_un address_of(const std::filesystem::path& socket);

}  // namespace tidemark::events

#include "base/sockets.hpp"

#include <algorithm>
#include <cerrno>

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tidemark/error.hpp"

#include "base/system.hpp"

namespace tidemark::events {

// Anybody can make a folder of that name in /tmp first, and could then swap a socket for one of their own.
void prepare_folder(const std::filesystem::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw SystemError{last_error()};
  struct stat status{};
  require_success(lstat(folder.c_str(), &status));
  if (!S_ISDIR(status.st_mode)) throw SystemError{"its folder is a link or a file"};
  if (status.st_uid != geteuid()) throw SystemError{"its folder belongs to another user"};
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) throw SystemError{"other users can write to its folder"};
}

sockaddr_un address_of(const std::filesystem::path& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (socket.native().size() >= sizeof address.sun_path) throw SystemError{"the path is too long for a socket"};
  std::ranges::copy(socket.native(), address.sun_path);
  return address;
}

}  // namespace tidemark::events

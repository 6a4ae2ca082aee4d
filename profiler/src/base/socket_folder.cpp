#include <string>

#include <unistd.h>

#include "tidemark/environment.hpp"
#include "tidemark/recording/attach.hpp"

namespace tidemark::recording {

std::filesystem::path socket_folder() {
  return environment_text("TIDEMARK_SOCKET_FOLDER").value_or("/tmp/tidemark-" + std::to_string(geteuid()));
}

}  // namespace tidemark::recording

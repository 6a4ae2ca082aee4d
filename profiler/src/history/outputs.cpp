#include "tidemark/recording/outputs.hpp"

#include <fstream>
#include <string>
#include <system_error>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "format/framing.hpp"

namespace tidemark::recording {

void refuse_to_replace_recording(const std::filesystem::path& output) {
  // Reading from a pipe or a terminal would wait.
  if (std::error_code missing; !std::filesystem::is_regular_file(output, missing)) return;
  std::string start(stream_signature.size(), '\0');
  std::ifstream{output, std::ios::binary}.read(start.data(), static_cast<std::streamsize>(start.size()));
  if (start == stream_signature) throw InvalidInput{quote(output.native()) + " is a recording: choose another output"};
}

}  // namespace tidemark::recording

#include "cli/output.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/units.hpp"

namespace tidemark::command {
namespace {

OutputFile create_output(const std::string& path) {
  try {
    return OutputFile{path};
  } catch (const std::system_error& error) {
    throw InvalidInput{fmt::format("cannot write {}: {}", quote(path), error.code().message())};
  }
}

}  // namespace

void check_output(const std::string& output, std::span<const std::string> inputs) {
  if (output == "-") return;
  refuse_to_overwrite_recording(output);
  for (const std::string& input : inputs) {
    if (is_same_file(input, output)) throw InvalidInput{quote(output) + " is the input: choose another output"};
  }
}

void write_output(const std::string& output, const std::function<void(std::FILE*)>& write) {
  if (output == "-") return write(stdout);
  OutputFile file = create_output(output);
  try {
    write(file.stream());
    file.commit();
  } catch (const std::system_error& error) {
    throw std::system_error{error.code(), "cannot write to " + quote(output)};
  }
}

}  // namespace tidemark::command

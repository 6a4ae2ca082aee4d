#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tidemark::python {

/// What the interpreter was asked to run.
struct Program {
  /// `arguments` is the interpreter's whole command line. It may read the script that they name.
  static Program from(std::span<const std::string> arguments);

  /// A relative name is looked for in the working directory, and then in those that the program may have left. A name
  /// that is not found stays as it is.
  std::string absolute_name(const std::string& file) const;

  std::string command;   ///< the text after -c
  std::string package;   ///< the top-level package or module that -m or a console script runs
  std::string launcher;  ///< the end of that console script's path, as in "/bin/vllm"
  std::vector<std::filesystem::path> earlier_directories;
};

}  // namespace tidemark::python

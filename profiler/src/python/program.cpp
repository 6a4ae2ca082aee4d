#include "python/program.hpp"

#include <cstdlib>
#include <fstream>
#include <string_view>
#include <system_error>

namespace tidemark::python {
namespace {

namespace fs = std::filesystem;

struct ProgramArgument {
  char option = 0;  ///< 'c' or 'm', or 0 for a script
  std::string_view text;
};

/// Passes over the interpreter's own options, which may be run together, as in "-uWignore" or "-umpip".
ProgramArgument program_argument(std::span<const std::string> arguments) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (!argument.starts_with('-') || argument == "-") return {.text = argument};
    if (argument == "--check-hash-based-pycs") ++i;
    const std::size_t letter = argument.find_first_of("cmWX");
    if (argument.starts_with("--") || letter == std::string_view::npos) continue;
    std::string_view value = argument.substr(letter + 1);
    if (value.empty() && ++i < arguments.size()) value = arguments[i];
    if (argument[letter] == 'c' || argument[letter] == 'm') return {argument[letter], value};
  }
  return {};
}

std::string top_level_name(std::string_view module) {
  return std::string{module.substr(0, module.find_first_of(". "))};
}

/// Installers write a console script as a few lines around "from PACKAGE.cli import main" and "sys.exit(main())".
/// Empty if the file is anything else.
std::string package_of_console_script(const fs::path& script) {
  constexpr std::uintmax_t max_bytes = 1024;
  std::error_code error;
  if (script.parent_path().filename() != "bin" || fs::file_size(script, error) > max_bytes || error) return {};
  std::ifstream stream{script};
  std::string package;
  for (std::string line; std::getline(stream, line);) {
    if (constexpr std::string_view from = "from "; line.starts_with(from)) {
      package = top_level_name(std::string_view{line}.substr(from.size()));
    }
    if (line.starts_with("    sys.exit(") && line.ends_with("())")) return package;
  }
  return {};
}

}  // namespace

Program Program::from(std::span<const std::string> arguments) {
  Program program;
  std::error_code error;
  program.earlier_directories.push_back(fs::current_path(error));
  // The shell's variable does not follow os.chdir.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never changes the environment
  if (const char* launched_in = std::getenv("PWD")) program.earlier_directories.emplace_back(launched_in);

  const auto [option, text] = program_argument(arguments);
  if (option == 'c') {
    // That is how multiprocessing starts a worker, whose program is its parent's.
    if (!text.starts_with("from multiprocessing.")) program.command = text;
  } else if (option == 'm') {
    program.package = top_level_name(text);
  } else {
    const fs::path script = program.absolute_name(std::string{text});
    program.package = package_of_console_script(script);
    if (!program.package.empty()) program.launcher = "/bin/" + script.filename().string();
  }
  return program;
}

std::string Program::absolute_name(const std::string& file) const {
  if (file.empty() || file.starts_with('/') || file.starts_with('<')) return file;
  std::error_code error;
  std::vector directories{fs::current_path(error)};
  directories.insert(directories.end(), earlier_directories.begin(), earlier_directories.end());
  for (const fs::path& directory : directories) {
    if (const fs::path path = directory / file; fs::is_regular_file(path, error)) return path.lexically_normal();
  }
  return file;
}

}  // namespace tidemark::python

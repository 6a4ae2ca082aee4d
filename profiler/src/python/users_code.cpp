#include "python/users_code.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

namespace tidemark::python {
namespace {

/// The rest of `file` after the last occurrence of any of the `folders`.
std::optional<std::string_view> path_below(std::string_view file, std::initializer_list<std::string_view> folders) {
  for (const std::string_view folder : folders) {
    if (const std::size_t at = file.rfind(folder); at != std::string_view::npos) return file.substr(at + folder.size());
  }
  return {};
}

/// The top-level package or module that an installed file belongs to.
std::optional<std::string_view> installed_package(std::string_view file) {
  const auto path = path_below(file, {"/site-packages/", "/dist-packages/"});
  if (!path) return {};
  return path->substr(0, path->find_first_of("/."));
}

/// In a folder such as lib/python3.12 or lib64/python3.14t, or in lib/python312.zip.
bool is_standard_library(std::string_view file) {
  const auto path = path_below(file, {"/lib/python3", "/lib64/python3"});
  if (!path) return false;
  std::string_view version = path->substr(0, path->find('/'));
  if (constexpr std::string_view zip = ".zip"; version.ends_with(zip)) version.remove_suffix(zip.size());
  return version.size() >= 2 && version.find_first_not_of(".0123456789t") == std::string_view::npos;
}

/// A project of the user's may be in a folder named tidemark too, so the package is known by one of its files.
bool is_tidemarks(std::string_view file) {
  if (file.ends_with("/sitecustomize.py") || file.ends_with("/_tidemark_hook.py")) return true;
  const auto path = path_below(file, {"/tidemark/"});
  if (!path) return false;
  std::error_code error;
  const std::filesystem::path package = file.substr(0, file.size() - path->size());
  return std::filesystem::exists(package / "_library.py", error);
}

/// Inductor's cache can be put anywhere, but its files are always named by a hash, as in "xy/cxy...z.py".
bool is_in_inductors_cache(const std::filesystem::path& file) {
  constexpr std::size_t hash_length = 52;
  const std::string stem = file.stem();
  return stem.size() == hash_length && file.parent_path().filename() == stem.substr(1, 2);
}

bool is_generated_or_downloaded(std::string_view file) {
  return path_below(file, {"/torchinductor_", "/.triton/", "/torch_extensions/", "/transformers_modules/",
                           "/diffusers_modules/", "/torch/hub/"}) ||
         is_in_inductors_cache(file);
}

/// `python -c` names its code "<string>", but so do `exec` and dataclasses. The command's own code is the outermost
/// frame, and the functions that its text defines.
bool is_in_command(std::string_view command, events::FramePath caller, const SourceLine& source) {
  if (command.empty()) return false;
  if (source.function == "<module>") return caller == events::FramePath{};
  if (source.line > static_cast<std::size_t>(std::ranges::count(command, '\n')) + 1) return false;
  const auto has = [&](const std::string& text) { return command.find(text) != std::string_view::npos; };
  if (source.function == "<lambda>") return has("lambda");
  return source.function.starts_with('<') || has("def " + source.function) || has("class " + source.function);
}

/// In a worker that multiprocessing has spawned, the program is whatever the worker was started to call.
bool is_the_program(std::string_view package, const Program& program, events::FramePath caller) {
  const events::FrameNode& node = events::frame_node(caller);
  if (node.users != events::FramePath{}) return installed_package(events::frame_node(node.users).info.file) == package;
  return package == program.package || node.info.file.ends_with("/multiprocessing/process.py");
}

bool is_typed_in(std::string_view file) {
  constexpr std::array prompts{"<stdin",  "<python-input-", "<ipython-input-", "<console>",
                               "<input>", "<cell",          "<command-"};
  return std::ranges::any_of(prompts, [&](const char* prompt) { return file.starts_with(prompt); });
}

}  // namespace

bool is_users_code(const Program& program, events::FramePath caller, const SourceLine& source) {
  const std::string_view file = source.file;
  if (file == "<string>") return is_in_command(program.command, caller, source);
  if (file.empty() || file.starts_with('<')) return is_typed_in(file);
  if (is_tidemarks(file)) return false;
  if (const auto package = installed_package(file)) return is_the_program(*package, program, caller);
  if (!program.launcher.empty() && file.ends_with(program.launcher)) return false;
  return is_users_file(file);
}

bool is_users_file(std::string_view file) {
  if (file.empty() || file.starts_with('<')) return is_typed_in(file);
  return !installed_package(file) && !is_standard_library(file) && !is_generated_or_downloaded(file);
}

}  // namespace tidemark::python

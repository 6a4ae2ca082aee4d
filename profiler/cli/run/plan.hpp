#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/subcommands.hpp"
#include "metrics/address.hpp"

namespace tidemark::launcher {

/// What the flags and the launcher's own variables ask for. All that the command learns of it is its environment.
class Plan {
 public:
  /// Throws InvalidInput for whatever would otherwise go wrong only once the command had started.
  explicit Plan(const command::RunArguments& arguments);

  /// As "NAME=value".
  std::vector<std::string> environment(const std::filesystem::path& run_folder) const;

  std::optional<Address> metrics;
  std::optional<std::filesystem::path> record;  ///< absolute. With none, recordings are temporary
  std::vector<std::string> notices;             ///< to be said at the start
  std::string cannot_watch_reason;              ///< why CUDA cannot be watched, if that is known already

 private:
  void choose_recording(const command::RunArguments& arguments);
  void choose_overflow(const command::RunArguments& arguments, bool with_allocator);
  void inject(const std::filesystem::path& library);
  void hook_python(const std::filesystem::path& startup, bool with_allocator);

  std::map<std::string, std::string> variables_;  ///< those that it sets
};

}  // namespace tidemark::launcher

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tidemark/recording/source.hpp"

// How the tools find a `tidemark run`, by its folder: see base/run_names.hpp.
namespace tidemark::recording {

struct Run {
  /// Whether its launcher is still there.
  bool is_running() const;
  /// The run's processes that allow attaching, in order of rank and process id.
  std::vector<Running> members() const;

  std::uint32_t launcher = 0;
  std::filesystem::path folder;
};

/// This user's runs whose launchers are still running.
std::vector<Run> list_runs();
/// The run whose launcher `process` is, or descends from.
std::optional<Run> run_of(std::uint32_t process);

/// False too if the process cannot be seen from here.
bool is_stopped(std::uint32_t process);

}  // namespace tidemark::recording

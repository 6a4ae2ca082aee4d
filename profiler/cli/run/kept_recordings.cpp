#include "cli/run/kept_recordings.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace tidemark::launcher {
namespace {

namespace fs = std::filesystem;

/// Each run's are in kept.XXXXXX, in the socket folder.
constexpr std::string_view kept_stem = "kept";
constexpr std::size_t most_kept_runs = 4;

/// The socket folder may be one that the user has other files in, so this deletes only what a run could have left.
void remove_kept(const fs::path& folder) {
  const fs::path model{RunFolder::recording_name};
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator{folder, ignored}) {
    if (file.filename().native().starts_with(model.stem().native() + '.') && file.extension() == model.extension()) {
      fs::remove(file, ignored);
    }
  }
  fs::remove(folder, ignored);
}

void make_room(const fs::path& parent) {
  std::vector<std::pair<fs::file_time_type, fs::path>> runs;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{parent, ignored}) {
    if (entry.path().stem() == kept_stem && fs::is_directory(entry.symlink_status(ignored))) {
      runs.emplace_back(entry.last_write_time(ignored), entry.path());
    }
  }
  std::ranges::sort(runs, std::greater{});
  for (; runs.size() >= most_kept_runs; runs.pop_back()) remove_kept(runs.back().second);
}

}  // namespace

void keep_recordings(RunSummary& summary, const RunFolder& folder) {
  if (summary.fullest.empty()) return;
  const fs::path parent = folder.path().parent_path();
  make_room(parent);
  std::string home = (parent / kept_stem).concat(".XXXXXX");
  const bool has_home = mkdtemp(home.data()) != nullptr;

  summary.recordings = 0;
  for (ProcessSummary& outcome : summary.fullest) {
    const fs::path from = std::exchange(outcome.process.recording, {});
    if (!has_home || !outcome.is_read || !folder.holds(from)) continue;
    const fs::path to = home / from.filename();
    std::error_code failure;
    fs::rename(from, to, failure);
    if (failure) continue;
    outcome.process.recording = to;
    ++summary.recordings;
  }
}

}  // namespace tidemark::launcher

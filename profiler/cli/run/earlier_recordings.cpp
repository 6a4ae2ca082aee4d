#include "cli/run/earlier_recordings.hpp"

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/units.hpp"

#include "base/run_names.hpp"

namespace tidemark::launcher {
namespace {

namespace fs = std::filesystem;

/// Removes `word` and the number that follows it from the start of `text`, if both are there.
std::optional<std::uint32_t> take_numbered(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return std::nullopt;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + word.size(), text.end(), number);
  if (error != std::errc{}) return std::nullopt;
  text = {end, text.end()};
  return number;
}

/// Whether `file` has a name that run::recording_name gives, and is this launcher's to clear away. Under srun or mpirun
/// each rank has a launcher of its own, and another rank may have finished its recording already.
bool is_own_name(const fs::path& file, const fs::path& record, const std::optional<run::Rank>& own_rank) {
  const std::string name = file.filename();
  const std::string stem = record.stem();
  if (!name.starts_with(stem)) return false;
  std::string_view rest = std::string_view{name}.substr(stem.size());
  const std::optional<std::uint32_t> rank = take_numbered(rest, ".rank");
  const std::optional<std::uint32_t> attempt = take_numbered(rest, ".process");
  const std::optional<run::Rank> named = rank ? std::optional{run::Rank{.number = *rank}} : std::nullopt;
  if (run::recording_name(record, named, attempt.value_or(1)).filename() != name) return false;
  return !rank || !own_rank || rank == own_rank->number || (own_rank->job_size && rank >= own_rank->job_size);
}

}  // namespace

EarlierRecordings::EarlierRecordings(const std::optional<fs::path>& record) {
  // With the process's id in it, each run has names of its own.
  if (!record || record->filename().native().find("%p") != std::string::npos) return;
  const std::optional<run::Rank> own_rank = run::rank_from_environment();
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (const fs::path& file : fs::directory_iterator{record->parent_path(), unreadable}) {
    if (is_own_name(file, *record, own_rank) && is_recording(file) && !is_being_recorded(file)) found.push_back(file);
  }
  for (const fs::path& file : found) set_aside(file);
}

void EarlierRecordings::set_aside(const fs::path& recording) {
  // A symbolic link stays, so that the new recording goes where the earlier one was.
  std::error_code error;
  const fs::path from = fs::canonical(recording, error);
  fs::path to = from.native() + ".old";
  for (int number = 2; !error && fs::exists(fs::symlink_status(to)); ++number) {
    to = fmt::format("{}.old{}", from.native(), number);
  }
  if (!error) fs::rename(from, to, error);
  if (!error) {
    renamed_.emplace(from, to);
  } else if (error != std::errc::no_such_file_or_directory) {  // as when another rank's launcher was quicker
    announce();
    throw InvalidInput{
        fmt::format("cannot set aside {}, an earlier run's recording: {}", quote(recording.native()), error.message())};
  }
}

void EarlierRecordings::supersede(const fs::path& recording) {
  const std::scoped_lock lock{mutex_};
  std::error_code ignored;
  if (const auto earlier = renamed_.extract(recording)) fs::remove(earlier.mapped(), ignored);
}

void EarlierRecordings::announce() noexcept {
  const std::scoped_lock lock{mutex_};
  if (renamed_.empty()) return;
  const auto& [from, to] = *renamed_.begin();
  diagnose(fmt::format("an earlier run's {} is kept as {}{}", printable(from.filename().native()),
                       printable(to.filename().native()),
                       renamed_.size() == 1 ? "" : ", and " + format_count(renamed_.size() - 1) + " more likewise"));
  renamed_.clear();
}

}  // namespace tidemark::launcher

#include "cli/run/idle_recordings.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

namespace tidemark::launcher {

void drop_idle_recordings(RunSummary& summary, const std::filesystem::path& record, EarlierRecordings& earlier) {
  if (std::ranges::none_of(summary.fullest, &ProcessSummary::has_worked)) return;
  std::error_code error;
  const std::filesystem::path asked = std::filesystem::canonical(record, error);
  bool is_name_free = false;
  for (const std::filesystem::path& idle : std::exchange(summary.idle_recordings, {})) {
    if (!std::filesystem::remove(idle, error)) continue;
    --summary.recordings;
    is_name_free = is_name_free || idle == asked;
  }
  if (!is_name_free || summary.active != 1 || summary.recordings != 1) return;

  auto& recording = summary.fullest.front().process.recording;
  std::filesystem::rename(recording, asked, error);
  if (error) return;
  recording = asked;
  earlier.supersede(asked);
}

}  // namespace tidemark::launcher

#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "recorder/recording_file.hpp"

// A process's part in `tidemark run`. It never waits for the launcher, and whatever goes wrong is only a diagnostic:
// the program did not ask to be watched.
namespace tidemark::run {

/// Opens the first of this process's names for `asked` that the run has not used, that nobody is writing, and that
/// belongs to no other sort of file. Null if it cannot.
std::shared_ptr<events::RecordingFile> open_recording(const std::filesystem::path& folder,
                                                      const std::filesystem::path& asked,
                                                      std::optional<std::size_t> limit, bool stacks);

/// Greets the launcher, and leaves a thread asleep until that asks for the metrics. The connection lasts as long as the
/// process, which is how the launcher learns of its end.
void join(const std::filesystem::path& folder, const std::filesystem::path& recording);

}  // namespace tidemark::run

#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "recorder/recording_file.hpp"

// What a process does when it was started by `tidemark run`. The program did not ask to be watched, so nothing here
// waits for the launcher, and a failure is only a diagnostic.
namespace tidemark::run {

/// Opens this process's recording, under a name derived from `asked`. A name is skipped if the run has used it, if it
/// is being written, or if it belongs to a file that is not a recording. Null if no recording can be opened.
std::shared_ptr<events::RecordingFile> open_recording(const std::filesystem::path& folder,
                                                      const std::filesystem::path& asked,
                                                      std::optional<std::size_t> limit, bool stacks);

/// Sends the handshake to the launcher, and starts a thread that answers the launcher's requests for metrics. The
/// connection stays open until the process exits, which is how the launcher learns of the exit.
void join(const std::filesystem::path& folder, const std::filesystem::path& recording);

}  // namespace tidemark::run

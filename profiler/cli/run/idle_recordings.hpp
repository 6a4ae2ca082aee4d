#pragma once

#include <filesystem>

#include "cli/run/earlier_recordings.hpp"
#include "cli/run/run_summary.hpp"

namespace tidemark::launcher {

/// A helper such as torchrun's agent starts CUDA and allocates nothing, and often takes the very name `record` first.
/// If any process has worked, this deletes such helpers' recordings, and gives the name to a lone one that is left.
/// A file that cannot be changed stays as it is.
void drop_idle_recordings(RunSummary& summary, const std::filesystem::path& record, EarlierRecordings& earlier);

}  // namespace tidemark::launcher

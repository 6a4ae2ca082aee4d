#pragma once

#include "cli/run/run_folder.hpp"
#include "cli/run/run_summary.hpp"

namespace tidemark::launcher {

/// For a run with no `--record`. Moves the recordings of the processes with the highest peaks to a folder that outlasts
/// the run, and deletes those of all but the latest few runs. Afterwards the summary names and counts only the moved
/// files.
void keep_recordings(RunSummary& summary, const RunFolder& folder);

}  // namespace tidemark::launcher

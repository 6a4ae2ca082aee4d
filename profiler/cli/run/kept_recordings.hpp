#pragma once

#include "cli/run/run_folder.hpp"
#include "cli/run/run_summary.hpp"

namespace tidemark::launcher {

/// For a run with no `--record`. Moves the recordings of its fullest processes to a folder that outlasts it, and clears
/// away those of all but the latest few runs. Afterwards the tally names and counts only those that were moved.
void keep_recordings(RunSummary& summary, const RunFolder& folder);

}  // namespace tidemark::launcher

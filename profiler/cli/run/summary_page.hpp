#pragma once

#include "analysis/report/page.hpp"
#include "cli/run/plan.hpp"
#include "cli/run/run_summary.hpp"

namespace tidemark::launcher {

/// The summary at the end of a run. It is one line if nothing was seen.
command::Page summary_page(const RunSummary& summary, const Plan& plan);

}  // namespace tidemark::launcher

#pragma once

#include "analysis/report/page.hpp"
#include "cli/run/plan.hpp"
#include "cli/run/tally.hpp"

namespace tidemark::launcher {

/// The summary at the end of a run. It is one line if nothing was seen.
command::Page closing_page(const Tally& tally, const Plan& plan);

}  // namespace tidemark::launcher

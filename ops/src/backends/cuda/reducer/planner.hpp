#pragma once

#include "backends/cuda/reducer/plan.hpp"
#include "backends/interface/reducer.hpp"

namespace tidemark::ops {

/// Shares out a reduction, leaving `results` and `partials` to the caller. It asks nothing of the GPU, so the order of
/// a sum is the same on all of them.
ReductionPlan plan_folding(Fold fold, const TadRuns& tads);

}  // namespace tidemark::ops

#pragma once

#include <optional>

#include "backends/cuda/copier/plan.hpp"
#include "tensor/loops.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// Cuts a copy into tiles, unless they would be mostly empty. The innermost loop is the column, and the next the row.
std::optional<Transposition> plan_transposition(const View& from, const View& to, const Loops<2>& loops);

}  // namespace tidemark::ops

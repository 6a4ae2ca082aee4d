#pragma once

#include <optional>
#include <variant>

#include "backends/cuda/copier/plan.hpp"
#include "backends/interface/copier.hpp"

// Chooses the kernel for a copy. Nothing here needs a GPU.
namespace tidemark::ops {

using CopyKernel = std::variant<Move, Transposition, Conversion>;

struct CopyPlan {
  CopyKernel bulk;
  /// The last few elements of a long run, when the bulk goes in packs that they do not fill.
  std::optional<CopyKernel> tail{};
};

CopyPlan plan_copy(View from, View to);
CopyPlan plan_fill(View to, Copier::Bits value);

}  // namespace tidemark::ops

#pragma once

#include "compute/kernels.hpp"
#include "compute/scene.hpp"
#include "widgets/table.hpp"

namespace tidemark::viewer {

/// What kernels, copies and memsets have cost up to the cursor: by name, or by the op and scopes that launched them.
class KernelTables {
 public:
  KernelTables();

  /// Null at first.
  const Shared<recording::KernelFigures>& figures(Scene& scene);
  /// Call it only once `figures` is not null.
  void draw(const Scene& scene, Box box, bool by_owner);

 private:
  Table names_;
  Table owners_;
  AsyncMemo<kernel_rows> rows_;
};

}  // namespace tidemark::viewer

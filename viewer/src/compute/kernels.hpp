#pragma once

#include <cstdint>

#include "tidemark/recording/kernel_figures.hpp"

#include "compute/format.hpp"

namespace tidemark::viewer {

/// Of the tables by name and by owner. In the second, `detail` is the scopes and not the kind, and `mean` is the last.
enum class KernelColumn : std::uint8_t { name, detail, device, runs, total, mean, longest, bytes };

/// With each list in its table's order.
recording::KernelFigures kernel_rows(const HeapModel& model, Order by_name, Order by_owner);

}  // namespace tidemark::viewer

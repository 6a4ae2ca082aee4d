#pragma once

#include <cstddef>
#include <string>

#include "tidemark/recording/report.hpp"

#include "analysis/report/page.hpp"

namespace tidemark::command {

/// What the devices ran, by name and by owner, in so many rows each. Nothing if kernels were never traced.
void add_kernel_costs(Page& page, const recording::Report& report, std::size_t rows);
/// "1.20 s in 9,000 runs, the most (310 ms) in gemm". Empty if kernels were never traced.
std::string describe_kernels(const recording::Report& report);

}  // namespace tidemark::command

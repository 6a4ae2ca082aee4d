#pragma once

#include <memory>

#include "tidemark/device.hpp"

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"

namespace tidemark::cuda {

/// As Device::watch_graph. The driver and the context outlive the result.
std::unique_ptr<GraphWatch> watch_graph(const Driver& driver, const Context& context, CUstream stream);

}  // namespace tidemark::cuda

#pragma once

#include <memory>

#include "inject/tracker/gauges.hpp"

namespace tidemark::inject {

/// Reads the driver that is in the process, and NVML if that is installed. Both are looked up at the first reading.
/// No reading needs a context, so none makes one, or keeps one alive.
std::unique_ptr<Gauges> make_gpu_gauges();

}  // namespace tidemark::inject

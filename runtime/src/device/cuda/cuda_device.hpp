#pragma once

#include <memory>

#include "tidemark/device.hpp"

namespace tidemark::cuda {

/// As tidemark::check_driver.
void check_driver();

/// At least 1. Throws InvalidInput, with the reason, if no GPU can be used.
unsigned count_gpus();

/// `ordinal` is less than count_gpus().
std::shared_ptr<Device> open_gpu(unsigned ordinal);

}  // namespace tidemark::cuda

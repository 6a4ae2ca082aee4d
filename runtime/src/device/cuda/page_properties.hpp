#pragma once

#include <cstddef>

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"

namespace tidemark::cuda {

/// Those of a page that only this process's kernels and copies can reach.
CUmemAllocationProp private_page_properties(CUdevice device);

/// Those of a page that can also be registered with a network card and exported as a file descriptor, as far as the
/// device allows each. WSL 2 advertises RDMA and then refuses access to such a page, so one is tried out. Throws
/// OutOfMemory if there is no room for that.
CUmemAllocationProp shareable_page_properties(const Driver& driver, const Context& context, std::size_t page_size);

}  // namespace tidemark::cuda

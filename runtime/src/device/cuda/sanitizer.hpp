#pragma once

#include <cstddef>

#include "tidemark/device.hpp"

// What compute-sanitizer is told through NVTX. With no tool attached, each call does nothing. The memory's context must
// be current.
namespace tidemark::cuda::sanitizer {

DivisionHandle register_heap(const void* start, std::size_t bytes) noexcept;
void register_region(DivisionHandle heap, const void* start, std::size_t bytes) noexcept;
void unregister_region(const void* start) noexcept;

}  // namespace tidemark::cuda::sanitizer

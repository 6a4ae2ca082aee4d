#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tidemark/device.hpp"

namespace tidemark::soak {

/// What the process holds for itself between rounds, when the pools are empty.
struct Footprint {
  std::size_t heap_bytes = 0;  ///< in use from malloc; 0 under a sanitizer
  std::size_t resident_bytes = 0;
  std::size_t device_bytes = 0;  ///< used by anybody, so the soak needs the device to itself
  std::size_t mappings = 0;
  std::size_t threads = 0;
  std::size_t descriptors = 0;

  static Footprint measure(Device& device);
  static std::string heading();
  std::string row() const;
};

/// Throws if the last is well above all of the first half, in which caches and thread pools have filled.
void require_flat(std::span<const Footprint> rounds);

}  // namespace tidemark::soak

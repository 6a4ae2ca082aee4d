#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "tidemark/checks.hpp"

#include "allocator/pool.hpp"

namespace tidemark::detail {

class Allocator;

/// Registers an allocator for its lifetime, so that a check on any runtime's stream recognises its memory.
void register_allocator(std::weak_ptr<Allocator> allocator);

struct PointerVerdict {
  Locality verdict{};
  std::optional<PointerLookup> block;  ///< if the pointer is in a runtime's memory
};

/// Classifies a range of bytes for work on `home`'s device. It asks `home`, then the other allocators, then the driver,
/// and then the operating system.
PointerVerdict find_locality(Allocator& home, const void* pointer, std::size_t bytes);

}  // namespace tidemark::detail

#include "locality/verdict.hpp"

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include <sys/uio.h>
#include <unistd.h>

#include "tidemark/per_process.hpp"

#include "allocator/allocator.hpp"

namespace tidemark::detail {
namespace {

struct AllocatorRegistry {
  std::mutex mutex;
  std::vector<std::weak_ptr<Allocator>> allocators;
};

std::vector<std::weak_ptr<Allocator>> known_allocators() {
  auto& registry = per_process<AllocatorRegistry>();
  const std::scoped_lock lock{registry.mutex};
  return registry.allocators;
}

/// The kernel tries the read, so a bad address is an error and not a signal.
bool host_can_read(const void* address) {
  std::byte byte{};
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

Locality verdict_on(const PointerInfo& memory) {
  if (memory.kind == MemoryKind::pageable) return Locality::pageable;
  if (memory.kind == MemoryKind::managed) return Locality::managed;
  if (memory.kind != MemoryKind::device) return Locality::pinned_host;
  if (memory.this_device) return Locality::local;
  return memory.peer_access ? Locality::peer : Locality::other_device;
}

/// Nothing unless the pointer is in `owner`'s memory.
std::optional<PointerVerdict> judge_ours(Allocator& owner, Device& device, const void* pointer, std::size_t bytes) {
  const std::optional<PointerLookup> block = owner.look_up(pointer);
  if (!block) return std::nullopt;
  if (!block->live) return PointerVerdict{Locality::freed, block};
  if (block->offset > block->requested || bytes > block->requested - block->offset) {
    return PointerVerdict{Locality::out_of_bounds, block};
  }
  if (block->asleep) return PointerVerdict{Locality::asleep, block};
  if (&owner.device() == &device) return PointerVerdict{verdict_on({.kind = block->kind, .this_device = true}), block};
  if (const std::optional<PointerInfo> memory = device.locate(pointer))
    return PointerVerdict{verdict_on(*memory), block};
  // The owner has another driver, so what it pinned is not pinned for this one.
  return PointerVerdict{block->kind == MemoryKind::device ? Locality::other_device : Locality::pageable, block};
}

Locality judge_foreign(Device& device, const void* pointer, std::size_t bytes) {
  const std::optional<PointerInfo> memory = device.locate(pointer);
  if (!memory && !host_can_read(pointer)) return Locality::unknown;

  std::uintptr_t last_address = 0;
  if (__builtin_add_overflow(reinterpret_cast<std::uintptr_t>(pointer), bytes - 1, &last_address)) {
    return Locality::out_of_bounds;
  }
  const auto* last = reinterpret_cast<const void*>(last_address);
  if (!memory) return host_can_read(last) ? Locality::pageable : Locality::out_of_bounds;
  // A reserved range may be mapped only in part.
  return bytes <= memory->bytes_left && device.locate(last) ? verdict_on(*memory) : Locality::out_of_bounds;
}

}  // namespace

void register_allocator(std::weak_ptr<Allocator> allocator) {
  auto& registry = per_process<AllocatorRegistry>();
  const std::scoped_lock lock{registry.mutex};
  std::erase_if(registry.allocators, [](const auto& other) { return other.expired(); });
  registry.allocators.push_back(std::move(allocator));
}

PointerVerdict find_locality(Allocator& home, const void* pointer, std::size_t bytes) {
  if (bytes == 0) return {Locality::local};
  Device& device = home.device();
  if (const auto found = judge_ours(home, device, pointer, bytes)) return *found;
  for (const auto& known : known_allocators()) {
    const std::shared_ptr<Allocator> other = known.lock();
    if (other == nullptr || other.get() == &home) continue;
    if (const auto found = judge_ours(*other, device, pointer, bytes)) return *found;
  }
  return {judge_foreign(device, pointer, bytes)};
}

}  // namespace tidemark::detail

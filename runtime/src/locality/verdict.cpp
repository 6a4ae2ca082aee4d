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

struct Directory {
  std::mutex mutex;
  std::vector<std::weak_ptr<Allocator>> allocators;
};

std::vector<std::weak_ptr<Allocator>> known_allocators() {
  auto& directory = per_process<Directory>();
  const std::scoped_lock lock{directory.mutex};
  return directory.allocators;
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
std::optional<Finding> judge_ours(Allocator& owner, Device& device, const void* pointer, std::size_t bytes) {
  const std::optional<PointerLookup> block = owner.look_up(pointer);
  if (!block) return std::nullopt;
  if (!block->live) return Finding{Locality::freed, block};
  if (block->offset > block->requested || bytes > block->requested - block->offset) {
    return Finding{Locality::out_of_bounds, block};
  }
  if (&owner.device() == &device) return Finding{verdict_on({.kind = block->kind, .this_device = true}), block};
  if (const std::optional<PointerInfo> memory = device.locate(pointer)) return Finding{verdict_on(*memory), block};
  // The owner has another driver, so what it pinned is not pinned for this one.
  return Finding{block->kind == MemoryKind::device ? Locality::other_device : Locality::pageable, block};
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

void make_known(std::weak_ptr<Allocator> allocator) {
  auto& directory = per_process<Directory>();
  const std::scoped_lock lock{directory.mutex};
  std::erase_if(directory.allocators, [](const auto& other) { return other.expired(); });
  directory.allocators.push_back(std::move(allocator));
}

Finding find_locality(Allocator& home, const void* pointer, std::size_t bytes) {
  if (bytes == 0) return {Locality::local};
  Device& device = home.device();
  if (const auto finding = judge_ours(home, device, pointer, bytes)) return *finding;
  for (const auto& known : known_allocators()) {
    const std::shared_ptr<Allocator> other = known.lock();
    if (other == nullptr || other.get() == &home) continue;
    if (const auto finding = judge_ours(*other, device, pointer, bytes)) return *finding;
  }
  return {judge_foreign(device, pointer, bytes)};
}

}  // namespace tidemark::detail

#include "device/cuda/pinned_memory.hpp"

#include <sys/mman.h>

#include "tidemark/units.hpp"

namespace tidemark::cuda {
namespace {

/// The driver packs smaller allocations together.
bool would_be_rounded(std::size_t bytes) { return bytes > 1_MiB && bytes % 2_MiB != 0; }

}  // namespace

std::byte* PinnedMemory::allocate(MemoryKind kind, std::size_t bytes) {
  const Context::Relaxed scope{context_};
  if (kind == MemoryKind::pinned && would_be_rounded(bytes)) {
    if (std::byte* const start = try_register(bytes)) return start;
  }
  const unsigned combining = kind == MemoryKind::write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0;
  void* start = nullptr;
  context_.check(driver_.mem_host_alloc(&start, bytes, CU_MEMHOSTALLOC_PORTABLE | combining));
  return static_cast<std::byte*>(start);
}

/// Null if that fails, or if kernels would need another address for it.
std::byte* PinnedMemory::try_register(std::size_t bytes) {
  int same_address = 0;
  context_.check(driver_.device_get_attribute(
      &same_address, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, context_.device()));
  if (same_address == 0) return nullptr;
  // A private mapping would have to be copied at every fork.
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  if (driver_.mem_host_register(start, bytes, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP).failed()) {
    munmap(start, bytes);
    return nullptr;
  }
  const std::scoped_lock lock{mutex_};
  return registered_.emplace(static_cast<std::byte*>(start), bytes).first->first;
}

void PinnedMemory::free(std::byte* start) noexcept {
  context_.attempt([&] {
    std::unique_lock lock{mutex_};
    const auto registered = registered_.extract(start);
    lock.unlock();
    if (registered.empty()) return context_.check(driver_.mem_free_host(start));
    context_.check(driver_.mem_host_unregister(start));
    munmap(start, registered.mapped());
  });
}

}  // namespace tidemark::cuda

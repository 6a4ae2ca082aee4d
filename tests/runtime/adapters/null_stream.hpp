#pragma once

#include "tidemark/cccl.hpp"

#include "runtime/allocator/simulated.hpp"

// What a null stream means in the including file. The calls go through volatile pointers, so that they reach the copy
// that the linker has kept, as in a build without optimisation.
namespace tidemark::test {

static inline StreamHandle null_streams_handle() {
  auto* volatile convert = &stream_handle;
  return convert(nullptr);
}

/// A block that is freed on the process's default stream, which is borrowed here, is never pending.
static inline std::size_t pending_after_null_stream(Runtime& runtime) {
  const Stream borrowed = runtime.borrow_stream(StreamHandle::process_default);
  const MemoryResource resource{runtime};
  const volatile auto allocate = &MemoryResource::allocate_async;
  const volatile auto deallocate = &MemoryResource::deallocate_async;
  void* const block = (resource.*allocate)(4_MiB, 1, cudaStream_t{});
  (resource.*deallocate)(block, 4_MiB, 1, cudaStream_t{});
  return runtime.stats().bytes.pending;
}

}  // namespace tidemark::test

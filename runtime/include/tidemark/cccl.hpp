#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <source_location>

#include <cuda/memory_resource>
#include <cuda/stream_ref>
#include <cuda/version>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

#if CCCL_VERSION < 3001000 && !defined(LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
#error "CUDA 13.0 has cuda::mr only if you compile with -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE"
#endif

namespace tidemark {

/// One of a runtime's pools, as a cuda::mr resource. The runtime must outlive it and its blocks. Any thread may use it.
///
/// It accepts any stream, as Runtime::stream_for does: those that the runtime has made or borrowed are the fast ones.
/// Allocating throws as Runtime::allocate does. CCCL 3.1 renamed every call, so each is here under both names.
template <MemoryKind kind>
  requires(kind != MemoryKind::pageable)
class BasicMemoryResource {
 public:
  /// Its blocks have this label, and recordings name this line for them.
  explicit BasicMemoryResource(Runtime& runtime, Label label = {},
                               std::source_location where = std::source_location::current())
      : runtime_{&runtime}, label_{label}, where_{where} {}

  /// For work queued on `stream` from now on.
  [[nodiscard]] TIDEMARK_DETAIL_BY_NULL_STREAM void* allocate(::cuda::stream_ref stream, std::size_t bytes,
                                                              std::size_t alignment = 1) const {
    return runtime_->allocate_raw(bytes, stream_handle(stream.get()), options_for(alignment));
  }

  /// Work already queued on `stream` may still use the block. It need not be the stream that the block was made on.
  TIDEMARK_DETAIL_BY_NULL_STREAM void deallocate(::cuda::stream_ref stream, void* block, std::size_t /*bytes*/,
                                                 std::size_t /*alignment*/ = 1) const noexcept {
    runtime_->free_raw(block, stream_handle(stream.get()));
  }

  /// For any stream, at once.
  [[nodiscard]] void* allocate_sync(std::size_t bytes, std::size_t alignment = 1) const {
    return runtime_->allocate_raw(bytes, runtime_->bare_stream(StreamHandle::process_default), options_for(alignment));
  }

  /// It does not block. A block from allocate_sync is reused only after all the work that the device has by now.
  void deallocate_sync(void* block, std::size_t /*bytes*/, std::size_t /*alignment*/ = 1) const noexcept {
    runtime_->free_raw(block);
  }

  // CCCL 3.0's names.

  [[nodiscard]] TIDEMARK_DETAIL_BY_NULL_STREAM void* allocate_async(std::size_t bytes, std::size_t alignment,
                                                                    ::cuda::stream_ref stream) const {
    return allocate(stream, bytes, alignment);
  }
  TIDEMARK_DETAIL_BY_NULL_STREAM void deallocate_async(void* block, std::size_t bytes, std::size_t alignment,
                                                       ::cuda::stream_ref stream) const noexcept {
    deallocate(stream, block, bytes, alignment);
  }
  [[nodiscard]] void* allocate(std::size_t bytes, std::size_t alignment = 1) const {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(void* block, std::size_t bytes, std::size_t alignment = 1) const noexcept {
    deallocate_sync(block, bytes, alignment);
  }

  /// Whether each can free the other's blocks.
  bool operator==(const BasicMemoryResource& other) const noexcept { return runtime_ == other.runtime_; }

  friend constexpr void get_property(const BasicMemoryResource& /*resource*/,
                                     ::cuda::mr::device_accessible /*property*/) noexcept {}

 private:
  AllocationOptions options_for(std::size_t alignment) const noexcept {
    AllocationOptions options{.label = label_, .kind = kind, .where = where_};
    // Every block has the default alignment, and asking for just that is fastest. A bad one goes on to be refused.
    options.alignment = std::has_single_bit(alignment) ? std::max(alignment, options.alignment) : alignment;
    return options;
  }

  Runtime* runtime_;
  Label label_;
  std::source_location where_;
};

template <MemoryKind kind>
  requires(kind != MemoryKind::device)
constexpr void get_property(const BasicMemoryResource<kind>& /*resource*/,
                            ::cuda::mr::host_accessible /*property*/) noexcept {}

using MemoryResource = BasicMemoryResource<MemoryKind::device>;
using PinnedMemoryResource = BasicMemoryResource<MemoryKind::pinned>;
using ManagedMemoryResource = BasicMemoryResource<MemoryKind::managed>;

}  // namespace tidemark

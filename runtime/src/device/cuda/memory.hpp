#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/device.hpp"

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/pinned_memory.hpp"

namespace tidemark::cuda {

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

/// A GPU's ranges, pages and plain allocations. Each call has the contract of Device's call of the same name.
class Memory {
 public:
  /// For a GPU that has virtual memory.
  static std::size_t page_size_of(const Driver& driver, const Context& context);

  Memory(const Driver& driver, const Context& context, std::size_t page_size);

  std::byte* reserve_range(std::size_t bytes);
  void release_range(std::byte* start, std::size_t bytes) noexcept;
  Page create_page(std::size_t bytes);
  Page create_host_page(std::size_t bytes);
  void destroy_page(Page page) noexcept;
  void map(std::byte* start, std::span<const Page> pages);
  void unmap(std::byte* start, std::size_t bytes);
  void open_pages_to(CUdevice peer);

  std::byte* allocate(MemoryKind kind, std::size_t bytes);
  void free(MemoryKind kind, std::byte* start) noexcept;
  std::optional<PointerInfo> locate(const void* address);

 private:
  CUmemAllocationProp page_properties();
  std::byte* allocate_pageable(std::size_t bytes) const;

  const Driver& driver_;
  const Context& context_;
  std::size_t page_size_;
  PinnedMemory pinned_{driver_, context_};

  std::mutex mapping_mutex_;
  std::optional<CUmemAllocationProp> page_properties_;  // chosen for the first page
  std::vector<CUmemAccessDesc> access_;                 // this GPU's, and those of the peers that its pages are open to
  std::map<CUdeviceptr, std::size_t> mapped_;           // each page's size, for a peer that comes later
};

}  // namespace tidemark::cuda

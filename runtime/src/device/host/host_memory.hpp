#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "tidemark/device.hpp"

#include "device/host/os_memory.hpp"

namespace tidemark::detail {

/// A host device's memory: it enforces the capacity and knows what lies at each address. The functions are Device's,
/// except that all of them throw. They refuse what a GPU's driver would, so a bad address harms no other memory.
class HostMemory {
 public:
  /// `device` must outlive this.
  explicit HostMemory(const DeviceInfo& device);
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  /// Releases whatever is still held.
  ~HostMemory();

  std::size_t free_bytes() const;

  std::byte* reserve_range(std::size_t bytes);
  void release_range(std::byte* start, std::size_t bytes);
  Page create_page(std::size_t bytes);
  Page create_host_page(std::size_t bytes);
  void destroy_page(Page page);
  void map(std::byte* start, std::span<const Page> pages);
  void unmap(std::byte* start, std::size_t bytes);

  std::byte* allocate(MemoryKind kind, std::size_t bytes);
  void free(MemoryKind kind, std::byte* start);
  /// Looks in every host device of the process.
  std::optional<PointerInfo> locate(const void* address) const;

 private:
  struct Region {
    std::size_t bytes = 0;
    MemoryKind kind = MemoryKind::device;
  };
  /// By start. They do not overlap.
  using Regions = std::map<std::byte*, Region, std::less<>>;

  static const Region* find(const Regions& regions, const std::byte* start, std::size_t bytes);
  std::optional<PointerInfo> locate_for(const HostMemory& asker, const std::byte* address) const;
  std::size_t mapped_bytes(std::byte* start, std::size_t bytes) const;
  void require(bool holds, const char* otherwise) const;
  void require_whole_pages(const std::byte* start, std::size_t bytes) const;
  void require_room(std::size_t bytes) const;

  const DeviceInfo& device_;
  mutable std::mutex mutex_;
  os::PageFile file_;
  std::size_t used_ = 0;
  Regions ranges_;
  Regions mapped_pages_;
  Regions allocations_;
};

}  // namespace tidemark::detail

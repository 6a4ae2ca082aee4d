#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidemark/device.hpp"

#include "device/host/os_memory.hpp"
#include "runtime/simulator/interval_map.hpp"
#include "runtime/simulator/scheduler.hpp"
#include "runtime/simulator/shadow.hpp"
#include "runtime/simulator/violations.hpp"

namespace tidemark::test {

/// Bytes that something reads or writes, by address.
struct Touch {
  const char* what = nullptr;  ///< as in Use
  Access access{};
  const void* start = nullptr;
  std::size_t bytes = 0;
  bool may_be_pageable = false;
  bool may_be_a_peers = false;  ///< as device memory; any device may use a peer's other kinds
};

/// A simulator's memory: real bytes, what is mapped where, and who has used it. The first functions are Device's. One
/// that is given something that does not exist notes a violation and does nothing.
class Memory {
 public:
  /// What has happened so far, so that a test can tell what it has reached.
  struct PageCounts {
    std::size_t large = 0;           ///< created larger than the smallest
    std::size_t mapped_again = 0;    ///< while they had another address
    std::size_t ranges = 0;          ///< reserved
    std::size_t peak_addresses = 0;  ///< the most bytes that they have had at once
  };

  Memory(DeviceInfo device, const Scheduler& scheduler, Violations& violations);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  std::size_t free_bytes() const;
  PageCounts page_counts() const { return page_counts_; }
  std::size_t peak_bytes() const { return peak_; }
  std::byte* reserve_range(std::size_t bytes);
  void release_range(std::byte* start, std::size_t bytes);
  Page create_page(std::size_t bytes, bool on_host);
  void destroy_page(Page page);
  void map(std::byte* start, std::span<const Page> pages);
  void unmap(std::byte* start, std::size_t bytes);
  std::byte* allocate(MemoryKind kind, std::size_t bytes);
  void free(MemoryKind kind, std::byte* start);

  bool is_on_host(const void* address) const;
  std::optional<MemoryKind> kind_at(const void* address) const;
  /// Whether it is in an allocation or a range, mapped or not.
  bool owns(const void* address) const;
  /// Checks an access by the newest step, or else by the host.
  void check(const Touch& touch, std::optional<StepId> step);
  bool is_mapped(const Touch& touch) const;

  void occupy(std::size_t bytes) { occupied_ = bytes; }
  void limit_host_pages(std::size_t bytes) { host_room_ = bytes; }
  void list_leaks(std::vector<std::string>& leaks) const;

 private:
  /// Physical addresses number the pages' bytes from page_base up. An allocation's bytes keep their virtual addresses.
  struct Backing {
    MemoryKind kind{};
    std::uint64_t shift = 0;  ///< physical minus virtual, so that a run of neighbouring pages is one stretch

    bool operator==(const Backing&) const = default;
  };
  static constexpr std::uint64_t page_base = std::uint64_t{1} << 62;

  struct PageState {
    Interval physical;
    std::size_t mappings = 0;
  };

  std::uint64_t mapped_bytes(Interval addresses) const;
  bool is_in_one_range(Interval addresses) const;
  bool is_whole_pages(Interval addresses) const;
  void require_finished(const Shadow& shadow, Interval bytes, Page page, const char* call);
  void require_virtual_memory() const;
  void require_room(std::size_t bytes) const;

  DeviceInfo device_;
  Violations& violations_;
  os::PageFile file_{device_.capacity, device_.page_size};
  Shadow shadow_;
  Shadow by_address_;  ///< the pages' uses again, as a page at two addresses may lose one while the other is in use
  IntervalMap<std::optional<Backing>> backing_;
  std::map<std::uint64_t, std::size_t> ranges_;    ///< sizes by start
  std::map<std::byte*, std::size_t> allocations_;  ///< the same
  std::map<std::uint64_t, PageState> pages_;       ///< the live ones, by handle
  std::map<std::uint64_t, Page> mapped_;           ///< by address
  std::uint64_t next_physical_ = page_base;
  PageCounts page_counts_;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
  std::size_t occupied_ = 0;
  std::size_t on_host_ = 0;
  std::size_t host_room_ = SIZE_MAX;
};

}  // namespace tidemark::test

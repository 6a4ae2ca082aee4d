#include "device/host/host_memory.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <set>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/per_process.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// The memory of every host device. Its lock is taken before any one device's.
struct Directory {
  std::mutex mutex;
  std::set<const HostMemory*> members;
};

/// Pinned and pageable memory belong to the host, so they take none of a device's capacity.
std::size_t charge(MemoryKind kind, std::size_t bytes) {
  return kind == MemoryKind::device || kind == MemoryKind::managed ? bytes : 0;
}

}  // namespace

HostMemory::HostMemory(const DeviceInfo& device) : device_{device}, file_{device.capacity, device.page_size} {
  auto& directory = per_process<Directory>();
  const std::scoped_lock lock{directory.mutex};
  directory.members.insert(this);
}

HostMemory::~HostMemory() {
  auto& directory = per_process<Directory>();
  const std::scoped_lock lock{directory.mutex};
  directory.members.erase(this);
  for (const auto& [start, range] : ranges_) os::release(start, range.bytes);
  for (const auto& [start, allocation] : allocations_) os::release(start, allocation.bytes);
}

std::size_t HostMemory::free_bytes() const {
  const std::scoped_lock lock{mutex_};
  return device_.capacity - used_;
}

std::byte* HostMemory::reserve_range(std::size_t bytes) {
  require(bytes != 0 && bytes % device_.page_size == 0, "a range must be a whole number of pages");
  std::byte* const start = os::reserve(bytes, device_.page_size);
  const std::scoped_lock lock{mutex_};
  ranges_.emplace(start, Region{bytes});
  return start;
}

void HostMemory::release_range(std::byte* start, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  const auto range = ranges_.find(start);
  require(range != ranges_.end() && range->second.bytes == bytes, "no such range");
  require(mapped_bytes(start, bytes) == 0, "the range still has pages mapped");
  os::release(start, bytes);
  ranges_.erase(range);
}

Page HostMemory::create_page(std::size_t bytes) {
  require(bytes != 0 && bytes % device_.page_size == 0, "a page must be a multiple of the smallest");
  const std::scoped_lock lock{mutex_};
  require_room(bytes);
  const Page page = file_.create(bytes);
  used_ += bytes;
  return page;
}

Page HostMemory::create_host_page(std::size_t bytes) {
  require(bytes != 0 && bytes % device_.page_size == 0, "a page must be a multiple of the smallest");
  const std::scoped_lock lock{mutex_};
  return {file_.create(bytes).handle, bytes, true};
}

void HostMemory::destroy_page(Page page) {
  const std::scoped_lock lock{mutex_};
  require(file_.holds(page), "no such page");
  file_.destroy(page);
  if (!page.on_host) used_ -= page.bytes;
}

void HostMemory::map(std::byte* start, std::span<const Page> pages) {
  const std::size_t bytes = total_bytes(pages);
  const std::scoped_lock lock{mutex_};
  require_whole_pages(start, bytes);
  require(mapped_bytes(start, bytes) == 0, "the addresses are already mapped");
  require(std::ranges::all_of(pages, [&](Page page) { return file_.holds(page); }), "no such page");
  file_.map(start, pages);
  for (const Page& page : pages) {
    mapped_pages_.emplace(start, Region{page.bytes});
    start += page.bytes;
  }
}

void HostMemory::unmap(std::byte* start, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  require_whole_pages(start, bytes);
  require(mapped_bytes(start, bytes) == bytes, "the addresses are not all mapped");
  const auto is_boundary = [&](const std::byte* address) { return find(mapped_pages_, address - 1, 2) == nullptr; };
  require(is_boundary(start) && is_boundary(start + bytes), "the addresses cover part of a page");
  os::vacate(start, bytes);
  mapped_pages_.erase(mapped_pages_.lower_bound(start), mapped_pages_.lower_bound(start + bytes));
}

std::byte* HostMemory::allocate(MemoryKind kind, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  require_room(charge(kind, bytes));
  std::byte* const start = os::allocate(bytes);
  allocations_.emplace(start, Region{bytes, kind});
  used_ += charge(kind, bytes);
  return start;
}

void HostMemory::free(MemoryKind kind, std::byte* start) {
  const std::scoped_lock lock{mutex_};
  const auto allocation = allocations_.find(start);
  require(allocation != allocations_.end() && allocation->second.kind == kind, "no such allocation");
  os::release(start, allocation->second.bytes);
  used_ -= charge(kind, allocation->second.bytes);
  allocations_.erase(allocation);
}

std::optional<PointerInfo> HostMemory::locate(const void* address) const {
  auto& directory = per_process<Directory>();
  const std::scoped_lock lock{directory.mutex};
  for (const HostMemory* memory : directory.members) {
    if (const auto info = memory->locate_for(*this, static_cast<const std::byte*>(address))) return info;
  }
  return std::nullopt;
}

/// The region that holds all of the bytes, if one does.
const HostMemory::Region* HostMemory::find(const Regions& regions, const std::byte* start, std::size_t bytes) {
  const auto next = regions.upper_bound(start);
  if (next == regions.begin()) return nullptr;
  const auto& [region_start, region] = *std::prev(next);
  const auto offset = static_cast<std::size_t>(start - region_start);
  return offset < region.bytes && bytes <= region.bytes - offset ? &region : nullptr;
}

std::optional<PointerInfo> HostMemory::locate_for(const HostMemory& asker, const std::byte* address) const {
  const std::scoped_lock lock{mutex_};
  const Regions& regions = find(mapped_pages_, address, 1) != nullptr ? ranges_ : allocations_;
  if (find(regions, address, 1) == nullptr) return std::nullopt;
  const auto& [start, region] = *std::prev(regions.upper_bound(address));
  if (region.kind == MemoryKind::pageable) return std::nullopt;
  return PointerInfo{.kind = region.kind,
                     .this_device = &asker == this,
                     .peer_access = &asker != this,  // all host devices share the process's addresses
                     .bytes_left = static_cast<std::size_t>(start + region.bytes - address)};
}

std::size_t HostMemory::mapped_bytes(std::byte* start, std::size_t bytes) const {
  auto page = mapped_pages_.upper_bound(start);
  if (find(mapped_pages_, start, 1) != nullptr) --page;
  std::size_t total = 0;
  for (std::byte* const end = start + bytes; page != mapped_pages_.end() && page->first < end; ++page) {
    total += static_cast<std::size_t>(std::min(end, page->first + page->second.bytes) - std::max(start, page->first));
  }
  return total;
}

void HostMemory::require(bool holds, const char* otherwise) const {
  if (!holds) throw SystemError{fmt::format("{}: {}", device_.name, otherwise)};
}

void HostMemory::require_whole_pages(const std::byte* start, std::size_t bytes) const {
  const bool aligned = (reinterpret_cast<std::uintptr_t>(start) | bytes) % device_.page_size == 0;
  require(aligned && find(ranges_, start, bytes) != nullptr, "the addresses are not whole pages of one range");
}

void HostMemory::require_room(std::size_t bytes) const {
  if (bytes <= device_.capacity - used_) return;
  throw OutOfMemory{fmt::format("{}: no room for {}, with {} of {} free", device_.name, format_size(bytes),
                                format_size(device_.capacity - used_), format_size(device_.capacity))};
}

}  // namespace tidemark::detail

#include "simulator/memory.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::test {
namespace {

Interval interval(const void* start, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(start);
  return {begin, begin + bytes};
}

std::size_t charge(MemoryKind kind, std::size_t bytes) {
  return kind == MemoryKind::device || kind == MemoryKind::managed ? bytes : 0;
}

std::string describe(Interval addresses) { return fmt::format("{} bytes at {:#x}", addresses.size(), addresses.begin); }

std::string describe(const char* what, Access access, std::optional<Stamp> step) {
  const std::string action = fmt::format("{}'s {}", what, access == Access::read ? "read" : "write");
  return step ? fmt::format("{} on stream {}", action, fmt::underlying(step->stream)) : action;
}

std::string describe(const Use& use) { return describe(use.what, use.access, use.stamp); }

}  // namespace

Memory::Memory(DeviceInfo device, const Timeline& timeline, Violations& violations)
    : device_{std::move(device)}, violations_{violations}, shadow_{timeline} {}

Memory::~Memory() {
  for (const auto& [start, bytes] : ranges_) os::release(reinterpret_cast<std::byte*>(start), bytes);
  for (const auto& [start, bytes] : allocations_) os::release(start, bytes);
}

std::size_t Memory::free_bytes() const { return device_.capacity - std::min(device_.capacity, used_ + occupied_); }

std::byte* Memory::reserve_range(std::size_t bytes) {
  require_virtual_memory();
  if (bytes == 0 || bytes % device_.page_size != 0) throw SystemError{"a range must be a whole number of pages"};
  std::byte* const start = os::reserve(bytes, device_.page_size);
  ranges_[interval(start, bytes).begin] = bytes;
  return start;
}

void Memory::release_range(std::byte* start, std::size_t bytes) {
  const Interval addresses = interval(start, bytes);
  const auto range = ranges_.find(addresses.begin);
  if (range == ranges_.end() || range->second != bytes) {
    return violations_.add("release_range of {}, which are not a range", describe(addresses));
  }
  if (mapped_bytes(addresses) != 0) return violations_.add("release_range of {} while mapped", describe(addresses));
  os::release(start, bytes);
  ranges_.erase(range);
}

PageHandle Memory::create_page() {
  require_virtual_memory();
  require_room(device_.page_size);
  used_ += device_.page_size;
  return mappings_of_.try_emplace(file_.create()).first->first;
}

void Memory::destroy_page(PageHandle page) {
  if (!file_.holds(page)) return violations_.add("destroy_page of a page that was destroyed or never created");
  if (mappings_of_[page] != 0) return violations_.add("destroy_page of page {} while mapped", fmt::underlying(page));
  require_finished(page, "destroy_page");
  file_.destroy(page);
  mappings_of_.erase(page);
  used_ -= device_.page_size;
}

void Memory::map(std::byte* start, std::span<const PageHandle> pages) {
  const Interval addresses = interval(start, pages.size() * device_.page_size);
  if (!is_whole_pages(addresses)) return violations_.add("map of {}, not whole pages of a range", describe(addresses));
  if (mapped_bytes(addresses) != 0) return violations_.add("map of {}, which are already mapped", describe(addresses));
  if (!std::ranges::all_of(pages, [&](PageHandle page) { return file_.holds(page); })) {
    return violations_.add("map of a page that was destroyed or never created");
  }
  file_.map(start, pages);
  std::uint64_t address = addresses.begin;
  for (const PageHandle page : pages) {
    ++mappings_of_[page];
    const Backing backing{MemoryKind::device, physical(page).begin - address};
    backing_.assign({address, address + device_.page_size}, backing);
    address += device_.page_size;
  }
}

void Memory::unmap(std::byte* start, std::size_t bytes) {
  const Interval addresses = interval(start, bytes);
  if (!is_whole_pages(addresses) || mapped_bytes(addresses) != bytes) {
    return violations_.add("unmap of {}, which are not whole mapped pages", describe(addresses));
  }
  os::vacate(start, bytes);
  for (std::uint64_t address = addresses.begin; address < addresses.end; address += device_.page_size) {
    const PageHandle page = page_at(address);
    require_finished(page, "unmap");
    --mappings_of_[page];
  }
  backing_.assign(addresses, std::nullopt);
}

std::byte* Memory::allocate(MemoryKind kind, std::size_t bytes) {
  require_room(charge(kind, bytes));
  std::byte* const start = os::allocate(bytes);
  allocations_[start] = bytes;
  backing_.assign(interval(start, bytes), Backing{kind});
  used_ += charge(kind, bytes);
  return start;
}

void Memory::free(MemoryKind kind, std::byte* start) {
  const auto allocation = allocations_.find(start);
  if (allocation == allocations_.end() || backing_.at(interval(start, 0).begin) != Backing{kind}) {
    return violations_.add("free of {}, which is not a live {} allocation", fmt::ptr(start), to_string(kind));
  }
  const std::size_t bytes = allocation->second;
  // Freeing has waited for this device's work, but not for a peer's.
  if (const std::optional<Use> use = shadow_.race_with_host(interval(start, bytes), Access::write)) {
    violations_.add("free of {} before {} is known to be finished", describe(interval(start, bytes)), describe(*use));
  }
  os::release(start, bytes);
  allocations_.erase(allocation);
  backing_.assign(interval(start, bytes), std::nullopt);
  used_ -= charge(kind, bytes);
}

std::optional<MemoryKind> Memory::kind_at(const void* address) const {
  const std::optional<Backing>& backing = backing_.at(interval(address, 0).begin);
  if (!backing) return std::nullopt;
  return backing->kind;
}

bool Memory::owns(const void* address) const { return kind_at(address) || is_in_one_range(interval(address, 1)); }

void Memory::check(const Touch& touch, std::optional<Stamp> step) {
  const Interval addresses = interval(touch.start, touch.bytes);
  std::optional<Use> race;
  backing_.visit(addresses, [&](Interval part, const std::optional<Backing>& backing) {
    if (!backing) {
      return violations_.add("{} of {}, which are unmapped", describe(touch.what, touch.access, step), describe(part));
    }
    const Interval bytes{part.begin + backing->shift, part.end + backing->shift};
    const std::optional<Use> other =
        step ? shadow_.add(bytes, {touch.what, touch.access, *step}) : shadow_.race_with_host(bytes, touch.access);
    if (other) race = other;
  });
  if (!race) return;
  violations_.add("nothing orders {} of {} after {}", describe(touch.what, touch.access, step), describe(addresses),
                  describe(*race));
}

bool Memory::is_mapped(const Touch& touch) const {
  return mapped_bytes(interval(touch.start, touch.bytes)) == touch.bytes;
}

void Memory::list_leaks(std::vector<std::string>& leaks) const {
  std::size_t mappings = 0;
  for (const auto& [page, count] : mappings_of_) mappings += count;
  note_leak(leaks, mappings_of_.size(), "page");
  note_leak(leaks, mappings, "mapping");
  note_leak(leaks, ranges_.size(), "range");
  note_leak(leaks, allocations_.size(), "allocation");
}

Interval Memory::physical(PageHandle page) const {
  const std::uint64_t begin = page_base + static_cast<std::uint64_t>(page) * device_.page_size;
  return {begin, begin + device_.page_size};
}

PageHandle Memory::page_at(std::uint64_t address) const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the address is mapped
  return PageHandle{(address + backing_.at(address)->shift - page_base) / device_.page_size};
}

std::uint64_t Memory::mapped_bytes(Interval addresses) const {
  std::uint64_t total = 0;
  backing_.visit(addresses, [&](Interval part, const auto& backing) { total += backing ? part.size() : 0; });
  return total;
}

bool Memory::is_in_one_range(Interval addresses) const {
  const auto next = ranges_.upper_bound(addresses.begin);
  return next != ranges_.begin() && addresses.end <= std::prev(next)->first + std::prev(next)->second;
}

bool Memory::is_whole_pages(Interval addresses) const {
  const bool aligned = (addresses.begin | addresses.end) % device_.page_size == 0;
  return aligned && addresses.size() != 0 && is_in_one_range(addresses);
}

void Memory::require_finished(PageHandle page, const char* call) {
  if (const std::optional<Use> use = shadow_.race_with_host(physical(page), Access::write)) {
    violations_.add("{} of page {} before {} is known to be finished", call, fmt::underlying(page), describe(*use));
  }
}

void Memory::require_virtual_memory() const {
  if (!device_.virtual_memory) throw SystemError{device_.name + " has no virtual memory"};
}

void Memory::require_room(std::size_t bytes) const {
  if (bytes > free_bytes()) throw OutOfMemory{fmt::format("{}: no room for {}", device_.name, format_size(bytes))};
}

}  // namespace tidemark::test

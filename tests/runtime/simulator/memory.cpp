#include "runtime/simulator/memory.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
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

std::string describe(const char* what, Access access, std::optional<StepId> step) {
  const std::string action = fmt::format("{}'s {}", what, access == Access::read ? "read" : "write");
  return step ? fmt::format("{} on stream {}", action, fmt::underlying(step->stream)) : action;
}

std::string describe(const Use& use) { return describe(use.what, use.access, use.step_id); }

}  // namespace

Memory::Memory(DeviceInfo device, const Scheduler& scheduler, Violations& violations)
    : device_{std::move(device)}, violations_{violations}, shadow_{scheduler}, by_address_{scheduler} {}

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
  ++page_counts_.ranges;
  std::size_t addresses = 0;
  for (const auto& [first, size] : ranges_) addresses += size;
  page_counts_.peak_addresses = std::max(page_counts_.peak_addresses, addresses);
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

Page Memory::create_page(std::size_t bytes, bool on_host) {
  require_virtual_memory();
  if (bytes == 0 || bytes % device_.page_size != 0) throw SystemError{"a page must be a multiple of the smallest"};
  if (on_host && on_host_ + bytes > host_room_) throw OutOfMemory{device_.name + ": the host has no room"};
  if (!on_host) require_room(bytes);
  (on_host ? on_host_ : used_) += bytes;
  peak_ = std::max(peak_, used_);
  if (bytes > device_.page_size) ++page_counts_.large;
  const Page page{file_.create(bytes).handle, bytes, on_host};
  pages_[page.handle].physical = {next_physical_, next_physical_ + bytes};
  next_physical_ += bytes;
  return page;
}

void Memory::destroy_page(Page page) {
  if (!file_.holds(page)) return violations_.add("destroy_page of a page that was destroyed or never created");
  const auto [physical, mappings] = pages_[page.handle];
  if (mappings != 0) return violations_.add("destroy_page of page {} while mapped", page.handle);
  require_finished(shadow_, physical, page, "destroy_page");
  file_.destroy(page);
  pages_.erase(page.handle);
  (page.on_host ? on_host_ : used_) -= page.bytes;
}

void Memory::map(std::byte* start, std::span<const Page> pages) {
  const Interval addresses = interval(start, total_bytes(pages));
  if (!is_whole_pages(addresses)) return violations_.add("map of {}, not whole pages of a range", describe(addresses));
  if (mapped_bytes(addresses) != 0) return violations_.add("map of {}, which are already mapped", describe(addresses));
  if (!std::ranges::all_of(pages, [&](Page page) { return file_.holds(page); })) {
    return violations_.add("map of a page that was destroyed or never created");
  }
  file_.map(start, pages);
  std::uint64_t address = addresses.begin;
  for (const Page page : pages) {
    PageState& state = pages_[page.handle];
    if (++state.mappings > 1) ++page_counts_.mapped_again;
    mapped_.emplace(address, page);
    backing_.assign({address, address + page.bytes}, Backing{MemoryKind::device, state.physical.begin - address});
    address += page.bytes;
  }
}

void Memory::unmap(std::byte* start, std::size_t bytes) {
  const Interval addresses = interval(start, bytes);
  const auto first = mapped_.find(addresses.begin);
  const auto end = mapped_.lower_bound(addresses.end);
  if (!is_whole_pages(addresses) || mapped_bytes(addresses) != bytes || first == mapped_.end() ||
      std::prev(end)->first + std::prev(end)->second.bytes != addresses.end) {
    return violations_.add("unmap of {}, which are not whole mapped pages", describe(addresses));
  }
  os::vacate(start, bytes);
  for (const auto& [address, page] : std::ranges::subrange{first, end}) {
    require_finished(by_address_, {address, address + page.bytes}, page, "unmap");
    --pages_[page.handle].mappings;
  }
  mapped_.erase(first, end);
  backing_.assign(addresses, std::nullopt);
}

std::byte* Memory::allocate(MemoryKind kind, std::size_t bytes) {
  require_room(charge(kind, bytes));
  std::byte* const start = os::allocate(bytes);
  allocations_[start] = bytes;
  backing_.assign(interval(start, bytes), Backing{kind});
  used_ += charge(kind, bytes);
  peak_ = std::max(peak_, used_);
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

bool Memory::is_on_host(const void* address) const {
  return kind_at(address) && std::prev(mapped_.upper_bound(interval(address, 0).begin))->second.on_host;
}

std::optional<MemoryKind> Memory::kind_at(const void* address) const {
  const std::optional<Backing>& backing = backing_.at(interval(address, 0).begin);
  if (!backing) return std::nullopt;
  return backing->kind;
}

bool Memory::owns(const void* address) const { return kind_at(address) || is_in_one_range(interval(address, 1)); }

void Memory::check(const Touch& touch, std::optional<StepId> step) {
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
    if (step && backing->shift != 0) by_address_.add(part, {touch.what, touch.access, *step});
  });
  if (!race) return;
  violations_.add("nothing orders {} of {} after {}", describe(touch.what, touch.access, step), describe(addresses),
                  describe(*race));
}

bool Memory::is_mapped(const Touch& touch) const {
  return mapped_bytes(interval(touch.start, touch.bytes)) == touch.bytes;
}

void Memory::list_leaks(std::vector<std::string>& leaks) const {
  note_leak(leaks, pages_.size(), "page");
  note_leak(leaks, mapped_.size(), "mapping");
  note_leak(leaks, ranges_.size(), "range");
  note_leak(leaks, allocations_.size(), "allocation");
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

void Memory::require_finished(const Shadow& shadow, Interval bytes, Page page, const char* call) {
  if (const std::optional<Use> use = shadow.race_with_host(bytes, Access::write)) {
    violations_.add("{} of page {} before {} is known to be finished", call, page.handle, describe(*use));
  }
}

void Memory::require_virtual_memory() const {
  if (!device_.virtual_memory) throw SystemError{device_.name + " has no virtual memory"};
}

void Memory::require_room(std::size_t bytes) const {
  if (bytes > free_bytes()) throw OutOfMemory{fmt::format("{}: no room for {}", device_.name, format_size(bytes))};
}

}  // namespace tidemark::test

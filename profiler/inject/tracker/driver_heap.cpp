#include "inject/tracker/driver_heap.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::inject {
namespace {

constexpr Sample::Metric library_bytes{"tidemark_library_bytes", "What a library has reserved from the driver."};
constexpr Sample::Metric library_peak{"tidemark_library_peak_bytes", "The most that it has reserved at once."};
constexpr Sample::Metric library_allocations{"tidemark_library_allocations_total", "Blocks that it has allocated."};

/// More than any pool can reserve.
constexpr std::size_t idle_reservation_span = std::size_t{1} << 42;

const void* as_pointer(Address address) { return reinterpret_cast<const void*>(address); }

std::size_t span_of(const events::Block& block) { return block.bytes + block.padding; }

decltype(Sample::labels) labels_of(MemoryKind kind, std::string_view library) {
  return {{"kind", std::string{to_string(kind)}}, {"library", std::string{library}}};
}

}  // namespace

DriverHeap::DriverHeap(Label device, MemoryKind kind, DeferredCalls& calls, std::pmr::memory_resource& nodes)
    : calls_{calls},
      stats_{.kind = kind},
      blocks_{&nodes},
      deferred_{&nodes},
      reporter_{{.device = device, .kind = kind, .from_driver = true, .held_at_exit = true},
                [this] { return snapshot(); }} {}

DriverHeap::TrackedBlock::TrackedBlock(DriverHeap& heap, events::Block block)
    : heap_{heap}, library_{heap.libraries_[block.origin.label.text()]} {
  heap.settle();
  if (block.address == nullptr) block.address = as_pointer(heap.synthetic_address(span_of(block)));
  block_ = heap.blocks_.insert(heap.blocks_.end(), block);
  heap.reserve(library_, span_of(block));
  ++library_.allocations;

  PoolStats& stats = heap.stats_;
  stats.bytes.requested += block.bytes;
  stats.bytes.padding += block.padding;
  stats.peak_requested = std::max(stats.peak_requested, stats.bytes.requested);
  ++stats.allocations;
  heap.reporter_.mapped(block.address, span_of(block));
  heap.reporter_.allocated(block);
}

DriverHeap::TrackedBlock::~TrackedBlock() {
  const events::Block& block = *block_;
  heap_.give_back(library_, span_of(block));
  heap_.stats_.bytes.requested -= block.bytes;
  heap_.stats_.bytes.padding -= block.padding;
  ++heap_.stats_.frees;
  if (heap_.defers_frees_) {
    heap_.deferred_.splice(heap_.deferred_.end(), heap_.blocks_, block_);
  } else {
    heap_.record_free(block);
    heap_.blocks_.erase(block_);
  }
}

DriverHeap::CacheSegment::CacheSegment(DriverHeap& heap, const events::Block& block)
    : library_{heap.libraries_[block.origin.label.text()]}, bytes_{span_of(block)} {
  heap.settle();
  library_.reserve(bytes_);
  ++library_.allocations;
}

void DriverHeap::record_free(const events::Block& block) noexcept {
  reporter_.freed(block.address);
  reporter_.unmapped(block.address, span_of(block));
}

void DriverHeap::settle() noexcept {
  for (; !deferred_.empty(); deferred_.pop_front()) record_free(deferred_.front());
}

DriverHeap::IdleReservation::IdleReservation(DriverHeap& heap)
    : heap_{heap},
      memory_{heap.idle_reservations_.insert(heap.idle_reservations_.end(),
                                             {as_pointer(heap.synthetic_address(idle_reservation_span))})} {}

DriverHeap::IdleReservation::~IdleReservation() {
  set(0, name_);
  heap_.idle_reservations_.erase(memory_);
}

void DriverHeap::IdleReservation::set(std::size_t bytes, Label library) {
  Library* next = library == name_ ? library_ : nullptr;
  if (next == nullptr && bytes > 0) next = &heap_.libraries_[library.text()];

  const std::size_t before = std::exchange(memory_->bytes, bytes);
  if (library_ != nullptr) heap_.give_back(*library_, before);
  if (next != nullptr) heap_.reserve(*next, bytes);
  name_ = library;
  library_ = next;
  heap_.stats_.bytes.cached += bytes - before;

  const auto start = reinterpret_cast<Address>(memory_->address);
  if (bytes > before) heap_.reporter_.mapped(as_pointer(start + before), bytes - before);
  if (bytes < before) heap_.reporter_.unmapped(as_pointer(start + bytes), before - bytes);
}

Address DriverHeap::synthetic_address(std::size_t bytes) noexcept {
  return std::exchange(next_synthetic_, next_synthetic_ + bytes);
}

void DriverHeap::Library::reserve(std::size_t bytes) noexcept {
  reserved += bytes;
  peak = std::max(peak, reserved);
}

void DriverHeap::reserve(Library& library, std::size_t bytes) noexcept {
  library.reserve(bytes);
  stats_.bytes.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.bytes.reserved);
}

void DriverHeap::give_back(Library& library, std::size_t bytes) noexcept {
  library.reserved -= bytes;
  stats_.bytes.reserved -= bytes;
}

void DriverHeap::report_oom(std::size_t bytes, const events::Origin& origin,
                            std::string_view explanation) const noexcept {
  reporter_.refused(bytes, origin, explanation);
}

std::size_t DriverHeap::reserved_by_libraries() const noexcept {
  std::size_t sum = 0;
  for (const auto& [name, account] : libraries_) sum += account.reserved;
  return sum;
}

std::string DriverHeap::largest_libraries() const {
  constexpr std::size_t most = 4;
  std::multimap<std::size_t, std::string_view, std::greater<>> by_bytes;
  for (const auto& [name, account] : libraries_) {
    if (account.reserved > 0) by_bytes.emplace(account.reserved, name);
  }
  std::string text;
  for (std::size_t shown = 0; const auto& [bytes, name] : by_bytes) {
    if (shown++ == most) return fmt::format("{} and {} more", text, by_bytes.size() - most);
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", printable(name), format_size(bytes));
  }
  return text;
}

void DriverHeap::add_present_to(MemoryReport& report) const {
  report.pools.push_back(stats_);
  for (const auto& [name, account] : libraries_) {
    report.samples.push_back({library_bytes, labels_of(stats_.kind, name), account.reserved});
  }
}

void DriverHeap::add_history_to(MemoryReport& report) const {
  for (const auto& [name, account] : libraries_) {
    report.samples.push_back({library_peak, labels_of(stats_.kind, name), account.peak});
    report.samples.push_back({library_allocations, labels_of(stats_.kind, name), account.allocations});
  }
}

events::HeapSnapshot DriverHeap::snapshot() const {
  const auto access = calls_.access();
  events::HeapSnapshot heap{access.moment()};
  heap.allocations = stats_.allocations;
  heap.frees = stats_.frees - deferred_.size();
  heap.peak_requested = stats_.peak_requested;
  heap.peak_reserved = stats_.peak_reserved;
  heap.live.assign(blocks_.begin(), blocks_.end());
  heap.live.insert(heap.live.end(), deferred_.begin(), deferred_.end());
  heap.mappings.assign(idle_reservations_.begin(), idle_reservations_.end());
  for (const events::Block& block : heap.live) heap.mappings.push_back({block.address, span_of(block)});
  return heap;
}

}  // namespace tidemark::inject

#include "inject/books/book.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::ledger {
namespace {

constexpr Sample::Metric library_bytes{"tidemark_library_bytes", "What a library has reserved from the driver."};
constexpr Sample::Metric library_peak{"tidemark_library_peak_bytes", "The most that it has reserved at once."};
constexpr Sample::Metric library_allocations{"tidemark_library_allocations_total", "Blocks that it has allocated."};

/// More than any pool can reserve.
constexpr std::size_t room_for_a_spare = std::size_t{1} << 42;

const void* as_pointer(Address address) { return reinterpret_cast<const void*>(address); }

std::size_t span_of(const events::Block& block) { return block.bytes + block.padding; }

decltype(Sample::labels) labels_of(MemoryKind kind, std::string_view library) {
  return {{"kind", std::string{to_string(kind)}}, {"library", std::string{library}}};
}

}  // namespace

Book::Book(Label device, MemoryKind kind, std::mutex& guard, std::pmr::memory_resource& nodes)
    : guard_{guard},
      stats_{.kind = kind},
      blocks_{&nodes},
      deferred_{&nodes},
      reporter_{{.device = device, .kind = kind, .from_driver = true, .held_at_exit = true},
                [this] { return snapshot(); }} {}

Book::Entry::Entry(Book& book, events::Block block)
    : book_{book}, library_{book.libraries_[block.origin.label.text()]} {
  book.settle();
  if (block.address == nullptr) block.address = as_pointer(book.make_up_address(span_of(block)));
  block_ = book.blocks_.insert(book.blocks_.end(), block);
  book.reserve(library_, span_of(block));
  ++library_.allocations;

  PoolStats& stats = book.stats_;
  stats.bytes.requested += block.bytes;
  stats.bytes.padding += block.padding;
  stats.peak_requested = std::max(stats.peak_requested, stats.bytes.requested);
  ++stats.allocations;
  book.reporter_.mapped(block.address, span_of(block));
  book.reporter_.allocated(block);
}

Book::Entry::~Entry() {
  const events::Block& block = *block_;
  book_.give_back(library_, span_of(block));
  book_.stats_.bytes.requested -= block.bytes;
  book_.stats_.bytes.padding -= block.padding;
  ++book_.stats_.frees;
  if (book_.defers_frees_) {
    book_.deferred_.splice(book_.deferred_.end(), book_.blocks_, block_);
  } else {
    book_.record_free(block);
    book_.blocks_.erase(block_);
  }
}

void Book::record_free(const events::Block& block) noexcept {
  reporter_.freed(block.address);
  reporter_.unmapped(block.address, span_of(block));
}

void Book::settle() noexcept {
  for (; !deferred_.empty(); deferred_.pop_front()) record_free(deferred_.front());
}

Book::Spare::Spare(Book& book)
    : book_{book},
      memory_{book.spares_.insert(book.spares_.end(), {as_pointer(book.make_up_address(room_for_a_spare))})} {}

Book::Spare::~Spare() {
  set(0, name_);
  book_.spares_.erase(memory_);
}

void Book::Spare::set(std::size_t bytes, Label library) {
  Library* next = library == name_ ? library_ : nullptr;
  if (next == nullptr && bytes > 0) next = &book_.libraries_[library.text()];

  const std::size_t before = std::exchange(memory_->bytes, bytes);
  if (library_ != nullptr) book_.give_back(*library_, before);
  if (next != nullptr) book_.reserve(*next, bytes);
  name_ = library;
  library_ = next;
  book_.stats_.bytes.cached += bytes - before;

  const auto start = reinterpret_cast<Address>(memory_->address);
  if (bytes > before) book_.reporter_.mapped(as_pointer(start + before), bytes - before);
  if (bytes < before) book_.reporter_.unmapped(as_pointer(start + bytes), before - bytes);
}

Address Book::make_up_address(std::size_t bytes) noexcept {
  return std::exchange(next_made_up_, next_made_up_ + bytes);
}

void Book::reserve(Library& library, std::size_t bytes) noexcept {
  library.reserved += bytes;
  library.peak = std::max(library.peak, library.reserved);
  stats_.bytes.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.bytes.reserved);
}

void Book::give_back(Library& library, std::size_t bytes) noexcept {
  library.reserved -= bytes;
  stats_.bytes.reserved -= bytes;
}

void Book::refuse(std::size_t bytes, const events::Origin& origin, std::string_view explanation) const noexcept {
  reporter_.refused(bytes, origin, explanation);
}

std::string Book::largest_libraries() const {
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

void Book::add_present_to(MemoryReport& report) const {
  report.pools.push_back(stats_);
  for (const auto& [name, account] : libraries_) {
    report.samples.push_back({library_bytes, labels_of(stats_.kind, name), account.reserved});
  }
}

void Book::add_history_to(MemoryReport& report) const {
  for (const auto& [name, account] : libraries_) {
    report.samples.push_back({library_peak, labels_of(stats_.kind, name), account.peak});
    report.samples.push_back({library_allocations, labels_of(stats_.kind, name), account.allocations});
  }
}

events::HeapSnapshot Book::snapshot() const {
  const std::scoped_lock lock{guard_};
  events::HeapSnapshot heap{events::Moment::now()};
  heap.allocations = stats_.allocations;
  heap.frees = stats_.frees - deferred_.size();
  heap.peak_requested = stats_.peak_requested;
  heap.peak_reserved = stats_.peak_reserved;
  heap.live.assign(blocks_.begin(), blocks_.end());
  heap.live.insert(heap.live.end(), deferred_.begin(), deferred_.end());
  heap.mappings.assign(spares_.begin(), spares_.end());
  for (const events::Block& block : heap.live) heap.mappings.push_back({block.address, span_of(block)});
  return heap;
}

}  // namespace tidemark::ledger

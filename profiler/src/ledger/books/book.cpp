#include "ledger/books/book.hpp"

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

}  // namespace

Book::Book(Label device, MemoryKind kind, std::mutex& guard)
    : guard_{guard},
      stats_{.kind = kind},
      reporter_{{.device = device, .kind = kind, .from_driver = true, .held_at_exit = true},
                [this] { return snapshot(); }} {}

Book::Entry::Entry(Book& book, events::Block block)
    : book_{book},
      address_{block.address != nullptr ? block.address : as_pointer(book.make_up_address(span_of(block)))} {
  block.address = address_;
  book.blocks_.insert_or_assign(address_, block);
  book.reserve(block.origin.label, span_of(block));
  ++book.libraries_[block.origin.label.text()].allocations;

  PoolStats& stats = book.stats_;
  stats.bytes.requested += block.bytes;
  stats.bytes.padding += block.padding;
  stats.peak_requested = std::max(stats.peak_requested, stats.bytes.requested);
  ++stats.allocations;
  book.reporter_.mapped(address_, span_of(block));
  book.reporter_.allocated(block);
}

Book::Entry::~Entry() {
  const auto held = book_.blocks_.extract(address_);
  if (held.empty()) return;
  const events::Block& block = held.mapped();
  book_.give_back(block.origin.label, span_of(block));
  book_.stats_.bytes.requested -= block.bytes;
  book_.stats_.bytes.padding -= block.padding;
  ++book_.stats_.frees;
  book_.reporter_.freed(address_);
  book_.reporter_.unmapped(address_, span_of(block));
}

Book::Spare::Spare(Book& book) : book_{book}, start_{book.make_up_address(room_for_a_spare)} {
  book.spares_[start_] = 0;
}

Book::Spare::~Spare() {
  set(0, library_);
  book_.spares_.erase(start_);
}

void Book::Spare::set(std::size_t bytes, Label library) {
  const std::size_t before = std::exchange(book_.spares_[start_], bytes);
  book_.give_back(std::exchange(library_, library), before);
  book_.reserve(library, bytes);
  book_.stats_.bytes.cached += bytes - before;
  if (bytes > before) book_.reporter_.mapped(as_pointer(start_ + before), bytes - before);
  if (bytes < before) book_.reporter_.unmapped(as_pointer(start_ + bytes), before - bytes);
}

Address Book::make_up_address(std::size_t bytes) noexcept {
  return std::exchange(next_made_up_, next_made_up_ + bytes);
}

void Book::reserve(Label library, std::size_t bytes) {
  if (bytes == 0) return;
  Library& account = libraries_[library.text()];
  account.reserved += bytes;
  account.peak = std::max(account.peak, account.reserved);
  stats_.bytes.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.bytes.reserved);
}

void Book::give_back(Label library, std::size_t bytes) noexcept {
  const auto account = libraries_.find(library.text());
  if (account == libraries_.end()) return;
  account->second.reserved -= bytes;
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

void Book::add_to(MemoryReport& report) const {
  report.pools.push_back(stats_);
  for (const auto& [name, account] : libraries_) {
    const decltype(Sample::labels) labels{{"kind", std::string{to_string(stats_.kind)}},
                                          {"library", std::string{name}}};
    report.samples.push_back({library_bytes, labels, account.reserved});
    report.samples.push_back({library_peak, labels, account.peak});
    report.samples.push_back({library_allocations, labels, account.allocations});
  }
}

events::HeapSnapshot Book::snapshot() const {
  const std::scoped_lock lock{guard_};
  events::HeapSnapshot heap{events::Moment::now()};
  heap.allocations = stats_.allocations;
  heap.frees = stats_.frees;
  heap.peak_requested = stats_.peak_requested;
  heap.peak_reserved = stats_.peak_reserved;
  for (const auto& [address, block] : blocks_) {
    heap.mappings.push_back({address, span_of(block)});
    heap.live.push_back(block);
  }
  for (const auto& [start, bytes] : spares_) heap.mappings.push_back({as_pointer(start), bytes});
  return heap;
}

}  // namespace tidemark::ledger

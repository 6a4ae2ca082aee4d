#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/backing_store.hpp"
#include "allocator/page_table.hpp"

namespace tidemark::detail {

/// Makes and destroys a PageStore's pages, chooses their sizes and keeps its Holdings. The pool's lock guards it.
///
/// The driver's time goes by the page and not by the byte, so a large request gets large pages. But the smallest live
/// block pins its whole page, so large pages have a budget, which bounds the memory that can be stranded that way.
class PageSupply {
 public:
  /// No pooled page is larger than this many times `large_page`.
  static constexpr std::size_t largest_multiple = 4;

  /// `room` is the memory that the pool can expect to get, and `most_on_host` bounds the host pages, spare ones too.
  PageSupply(Device& device, Holdings& holdings, std::size_t room, std::size_t most_on_host);
  PageSupply(const PageSupply&) = delete;
  PageSupply& operator=(const PageSupply&) = delete;
  ~PageSupply() { release_spare_host_pages(); }

  static std::size_t large_page_for(const Device& device, std::size_t room);

  /// A page of no more than `bytes`. One that is asleep has them all.
  PoolPage create(PageUse use, std::size_t bytes);
  /// A host page is kept as a spare, since making one takes ten times as long as filling it.
  void destroy(const PoolPage& page) noexcept;
  void release_spare_host_pages() noexcept;

  /// Raises the budget for large pages by `bytes`, in place of any earlier credit.
  void set_credit(std::size_t bytes) { credit_ = bytes; }
  /// The size of the largest page that the credit allows now, or 0.
  std::size_t credited_page() const {
    const std::size_t largest = largest_multiple * large_page_;
    return credit_ != 0 && in_large_pages_ + largest <= budget_ + credit_ ? largest : 0;
  }

 private:
  Page create_pooled(std::size_t bytes);
  Page create_on_host(std::size_t bytes);

  Device& device_;
  Holdings& holdings_;
  std::size_t small_page_;
  std::size_t large_page_;
  std::size_t budget_;
  std::size_t credit_ = 0;
  std::size_t in_large_pages_ = 0;
  std::size_t most_on_host_;
  std::multimap<std::size_t, Page> spare_;  // by size
  std::size_t spare_bytes_ = 0;
};

/// Pages that are mapped nowhere. Those still here at the end are destroyed, so a failure leaks none.
class UnmappedPages {
 public:
  explicit UnmappedPages(PageSupply& supply) : supply_{supply} {}
  UnmappedPages(const UnmappedPages&) = delete;
  UnmappedPages& operator=(const UnmappedPages&) = delete;
  ~UnmappedPages() {
    for (const PoolPage& page : pages_) supply_.destroy(page);
  }

  std::vector<PoolPage>& pages() { return pages_; }
  std::size_t bytes() const {
    std::size_t total = 0;
    for (const PoolPage& page : pages_) total += page.bytes;
    return total;
  }

  void create(PageUse use, std::size_t bytes) {
    while (bytes != 0) bytes -= pages_.emplace_back(supply_.create(use, bytes)).bytes;
  }

  /// Prepares for `fill`, which takes from the back. Pages of one size keep their order, so that a host device can map
  /// neighbours with one call.
  void sort();
  /// Gives `into` exactly `bytes`, in the largest pages that fit. One that is too large is exchanged, so the total
  /// never rises.
  void fill(UnmappedPages& into, std::size_t bytes);

 private:
  PoolPage take(std::vector<PoolPage>::iterator place);

  PageSupply& supply_;
  std::vector<PoolPage> pages_;
};

}  // namespace tidemark::detail

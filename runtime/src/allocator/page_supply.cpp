#include "allocator/page_supply.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// Large pages add up to at most this fraction of the memory that the pool can get. With the rounding of a request,
/// that keeps what is out of its reach under 2%.
constexpr std::size_t large_page_share = 64;

}  // namespace

PageSupply::PageSupply(Device& device, Holdings& holdings, std::size_t room, std::size_t most_on_host)
    : device_{device},
      holdings_{holdings},
      small_page_{device.info().page_size},
      large_page_{large_page_for(device, room)},
      budget_{room / large_page_share},
      most_on_host_{most_on_host} {}

std::size_t PageSupply::large_page_for(const Device& device, std::size_t room) {
  return std::max(device.info().page_size, std::min(std::bit_floor(room / 2048), 32_MiB));
}

PoolPage PageSupply::create(PageUse use, std::size_t bytes) {
  PoolPage page{{.bytes = bytes}, use};
  if (use == PageUse::pooled) page = {create_pooled(bytes), use};
  // Overflow moves only whole pages.
  const std::size_t largest_dedicated = most_on_host_ != 0 ? largest_multiple * large_page_ : bytes;
  if (use == PageUse::dedicated) page = {device_.create_page(std::min(bytes, largest_dedicated)), use};
  if (use == PageUse::host) page = {create_on_host(bytes), use};
  holdings_.reserved += page.bytes;
  if (use == PageUse::host) holdings_.on_host += page.bytes;
  if (use == PageUse::asleep) holdings_.asleep += page.bytes;
  return page;
}

Page PageSupply::create_pooled(std::size_t bytes) {
  bytes = std::min(bytes, std::max(credited_page(), large_page_));
  const Page page = device_.create_page(in_large_pages_ + bytes <= budget_ + credit_ ? bytes : small_page_);
  if (page.bytes > small_page_) in_large_pages_ += page.bytes;
  return page;
}

/// They come in two sizes, so that spares fit again.
Page PageSupply::create_on_host(std::size_t bytes) {
  bytes = bytes >= large_page_ ? large_page_ : small_page_;
  if (const auto spare = spare_.extract(bytes)) {
    spare_bytes_ -= bytes;
    return spare.mapped();
  }
  while (!spare_.empty() && holdings_.on_host + spare_bytes_ + bytes > most_on_host_) {
    const Page page = spare_.extract(spare_.begin()).mapped();
    spare_bytes_ -= page.bytes;
    device_.destroy_page(page);
  }
  return device_.create_host_page(bytes);
}

void PageSupply::destroy(const PoolPage& page) noexcept {
  holdings_.reserved -= page.bytes;
  if (page.use == PageUse::asleep) {
    holdings_.asleep -= page.bytes;
  } else if (page.use == PageUse::host) {
    holdings_.on_host -= page.bytes;
    spare_.emplace(page.bytes, page);
    spare_bytes_ += page.bytes;
  } else {
    if (page.use == PageUse::pooled && page.bytes > small_page_) in_large_pages_ -= page.bytes;
    device_.destroy_page(static_cast<const Page&>(page));
  }
}

void PageSupply::release_spare_host_pages() noexcept {
  for (const auto& [bytes, page] : spare_) device_.destroy_page(page);
  spare_.clear();
  spare_bytes_ = 0;
}

void UnmappedPages::sort() {
  std::ranges::reverse(pages_);
  std::ranges::stable_sort(pages_, {}, &Page::bytes);
}

void UnmappedPages::fill(UnmappedPages& into, std::size_t bytes) {
  for (; bytes != 0; bytes -= into.pages_.back().bytes) {
    if (const auto larger = std::ranges::upper_bound(pages_, bytes, {}, &Page::bytes); larger != pages_.begin()) {
      into.pages_.push_back(take(std::prev(larger)));
    } else {
      if (!pages_.empty()) supply_.destroy(take(larger));
      into.pages_.push_back(supply_.create(PageUse::pooled, bytes));
    }
  }
}

PoolPage UnmappedPages::take(std::vector<PoolPage>::iterator place) {
  const PoolPage page = *place;
  pages_.erase(place);
  return page;
}

}  // namespace tidemark::detail

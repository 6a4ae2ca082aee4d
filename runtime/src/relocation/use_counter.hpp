#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/open_captures.hpp"

#include "allocator/backing_store.hpp"

namespace tidemark::detail {

/// Counts how often, and how lately, work has been given an address in each page of a range. Its time is the number of
/// such uses so far. Thread-safe, but threads that race may lose a count.
class UseCounter final : public WorkObserver {
 public:
  struct Usage {
    std::uint64_t last = 0;
    std::uint64_t heat = 0;  ///< the number of uses, the older counting for less
  };

  UseCounter(Device& device, std::span<const std::byte> range)
      : WorkObserver{range},
        device_{device},
        page_shift_{std::countr_zero(device.info().page_size)},
        pages_(range.size() >> page_shift_) {
    device_.add_observer(*this);
  }
  ~UseCounter() override { device_.remove_observer(*this); }

  std::uint64_t now() const { return now_.load(relaxed); }

  void note_use(std::size_t offset) noexcept override {
    PageUsage& page = pages_[offset >> page_shift_];
    count_use(page);
    if (open_captures::any()) page.was_captured.store(true, relaxed);
  }
  void note_replay() noexcept override { count_use(replays_); }

  /// A launch of any graph counts as a use of every page that one has captured. A block outside the range is not seen,
  /// and counts as in constant use.
  Usage usage_of(std::span<const std::byte> block) const {
    const std::uint64_t time = now();
    const std::size_t offset = distance(range().data(), block.data());
    if (offset >= range().size()) return {time + 1, half_life};
    // Work is mostly given the start of a block, so a last page that is shared tells of the next block.
    const std::size_t first = offset >> page_shift_;
    const std::size_t end = std::max(first + 1, (offset + block.size()) >> page_shift_);
    Usage usage;
    const auto add = [&](const PageUsage& page) {
      usage = {std::max(usage.last, page.last.load(relaxed)), usage.heat + heat_of(page, time)};
    };
    for (const PageUsage& page : std::span{pages_}.subspan(first, end - first)) {
      add(page);
      if (page.was_captured.load(relaxed)) add(replays_);
    }
    return usage;
  }

 private:
  static constexpr std::memory_order relaxed = std::memory_order_relaxed;
  /// A few steps of a large model.
  static constexpr std::uint64_t half_life = 16'384;

  struct PageUsage {
    std::atomic<std::uint64_t> last{0};
    std::atomic<std::uint32_t> heat{0};
    std::atomic<bool> was_captured{false};
  };

  static std::uint32_t heat_of(const PageUsage& page, std::uint64_t time) {
    const std::uint64_t halvings = time / half_life - std::min(time, page.last.load(relaxed)) / half_life;
    return halvings < 32 ? page.heat.load(relaxed) >> halvings : 0;
  }

  void count_use(PageUsage& page) {
    const std::uint64_t time = now() + 1;
    now_.store(time, relaxed);
    page.heat.store(heat_of(page, time) + 1, relaxed);
    page.last.store(time, relaxed);
  }

  Device& device_;
  int page_shift_;
  std::vector<PageUsage> pages_;
  PageUsage replays_;
  std::atomic<std::uint64_t> now_{0};
};

}  // namespace tidemark::detail

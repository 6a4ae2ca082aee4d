// Metrics, recordings and the viewer for an allocator of your own. It links tidemark::profiler and nothing else.
//
//     TIDEMARK_RECORD=slots.tidemark own_allocator_example && tidemark view slots.tidemark
//
// A program that runs for longer is scraped with TIDEMARK_METRICS=9464, and watched with TIDEMARK_ATTACH=on.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <mutex>
#include <new>
#include <sstream>
#include <string>
#include <vector>

#include <tidemark/call.hpp>
#include <tidemark/events/heap_reporter.hpp>
#include <tidemark/memory_stats.hpp>
#include <tidemark/profiler.hpp>
#include <tidemark/scope.hpp>
#include <tidemark/units.hpp>

using namespace tidemark::literals;
namespace events = tidemark::events;

namespace {

const tidemark::Call allocate_call{"slots.allocate"};

/// Hands out equal slots of one piece of memory.
class Slots {
 public:
  static constexpr std::size_t slot_size = 1_MiB;
  static constexpr std::size_t capacity = 16 * slot_size;

  Slots() {
    const std::scoped_lock lock{mutex_};
    for (std::size_t end = capacity; end != 0; end -= slot_size) idle_.push_back(&memory_[end - slot_size]);
    reporter_.mapped(memory_.data(), capacity);
  }
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots() { events::flush(); }  // so that a recording ends with the last figures

  /// The origin's default is the caller's line and scope.
  void* allocate(std::size_t bytes, const events::Origin& origin = {}) {
    const tidemark::CallScope timed{allocate_call};
    const std::scoped_lock lock{mutex_};
    if (bytes > slot_size || idle_.empty()) throw std::bad_alloc{};
    void* const slot = idle_.back();
    idle_.pop_back();
    live_[slot] = {.address = slot, .bytes = bytes, .padding = slot_size - bytes, .origin = origin};
    requested_ += bytes;
    peak_ = std::max(peak_, requested_);
    ++allocations_;
    reporter_.allocated(live_[slot]);  // under the lock, so that it follows the slot's last free
    return slot;
  }

  void free(void* slot) {
    const std::scoped_lock lock{mutex_};
    requested_ -= live_.at(slot).bytes;
    live_.erase(slot);
    idle_.push_back(slot);
    reporter_.freed(slot);
  }

 private:
  /// For a viewer that attaches late.
  events::HeapSnapshot snapshot() {
    const std::scoped_lock lock{mutex_};
    events::HeapSnapshot heap{events::Moment::now()};
    heap.allocations = allocations_;
    heap.frees = allocations_ - live_.size();
    heap.peak_requested = peak_;
    heap.peak_reserved = capacity;
    heap.mappings = {{memory_.data(), capacity}};
    for (const auto& [slot, block] : live_) heap.live.push_back(block);
    return heap;
  }

  /// For a scrape.
  tidemark::MemoryReport report() {
    const std::scoped_lock lock{mutex_};
    const std::size_t taken = live_.size() * slot_size;
    const tidemark::PoolStats pool{.kind = tidemark::MemoryKind::pageable,
                                   .bytes = {.reserved = capacity,
                                             .requested = requested_,
                                             .padding = taken - requested_,
                                             .cached = capacity - taken},
                                   .peak_requested = peak_,
                                   .peak_reserved = capacity,
                                   .limit = capacity,
                                   .largest_hole = idle_.empty() ? 0 : slot_size,
                                   .allocations = allocations_,
                                   .frees = allocations_ - live_.size()};
    return {.device = "host:0", .model = "slots in RAM", .total_bytes = capacity, .pools = {pool}};
  }

  std::mutex mutex_;
  std::vector<std::byte> memory_{capacity};
  std::vector<void*> idle_;
  std::map<void*, events::Block> live_;
  std::size_t requested_ = 0;
  std::size_t peak_ = 0;
  std::uint64_t allocations_ = 0;

  // Last, as other threads call back for as long as these live.
  events::HeapReporter reporter_{{"host:0", tidemark::MemoryKind::pageable, capacity}, [this] { return snapshot(); }};
  tidemark::MemorySource source_{[this] { return report(); }};
};

void run() {
  const tidemark::Profiler profiler;  // does what the variables ask for
  Slots slots;
  for (int step = 0; step < 8; ++step) {
    const tidemark::Scope scope{"step"};
    void* const batch = slots.allocate(900_KiB, {.label = "batch"});
    slots.allocate(256_KiB, {.label = "history"});  // never freed, for the viewer to find
    slots.free(batch);
  }

  std::istringstream metrics{tidemark::metrics_text()};
  for (std::string line; std::getline(metrics, line);) {
    if (line.starts_with("tidemark_memory_")) std::cout << line << '\n';
  }
}

}  // namespace

int main() {
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

#include "bindings/torch/offload/staging_memory.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <source_location>
#include <stop_token>
#include <string>
#include <utility>

#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/framework_pool.hpp"

namespace tidemark::pytorch {
namespace {

std::size_t units_for(std::size_t bytes, std::size_t unit) { return bytes / unit + (bytes % unit != 0 ? 1 : 0); }

}  // namespace

StagingMemory::StagingMemory(Runtime& runtime, const Stream& stream, std::size_t limit)
    : runtime_{runtime}, stream_{stream}, most_slabs_{units_for(limit, slab_size)} {}

bool StagingMemory::add_slab(std::unique_lock<std::mutex>& lock, std::size_t most) {
  if (slabs_.size() + slabs_underway_ >= most) return false;
  // A refusal would be counted and recorded as an OOM.
  const std::size_t in_use = runtime_.stats(MemoryKind::pinned).bytes.requested;
  if (in_use + slab_size > detail::FrameworkPool{runtime_}.pinned_limit()) return false;

  ++slabs_underway_;
  lock.unlock();
  Allocation memory;
  try {
    memory = runtime_.allocate(
        slab_size, stream_,
        {.label = events::offloaded_label, .kind = MemoryKind::pinned, .where = std::source_location{}});
  } catch (const std::exception& error) {
    diagnose(std::string{"no more memory can be pinned for activations: "} + error.what());
  }
  lock.lock();
  --slabs_underway_;
  if (memory.data() == nullptr) return false;
  slabs_.push_back({std::move(memory)});
  return true;
}

StagingMemory::Pieces StagingMemory::take(std::size_t bytes) {
  const std::size_t pages = units_for(bytes, page_size);
  std::unique_lock lock{mutex_};
  while ((taken_pages_ + pages) * page_size > slabs_.size() * slab_size) {
    if (!add_slab(lock, most_slabs_)) return {};
  }

  Pieces pieces;
  for (std::size_t slab = 0; bytes != 0; ++slab) {
    for (std::uint64_t& free = slabs_[slab].free_pages; free != 0 && bytes != 0;) {
      const auto first = static_cast<std::size_t>(std::countr_zero(free));
      const std::size_t size = std::min(bytes, static_cast<std::size_t>(std::countr_one(free >> first)) * page_size);
      const std::uint64_t run = ~std::uint64_t{0} >> (slab_size / page_size - units_for(size, page_size)) << first;
      pieces.push_back({{slabs_[slab].memory.as<std::byte>() + first * page_size, size}, slab, run});
      free &= ~run;
      bytes -= size;
    }
  }
  taken_pages_ += pages;
  return pieces;
}

void StagingMemory::give_back(const Pieces& pieces) noexcept {
  const std::scoped_lock lock{mutex_};
  for (const Piece& piece : pieces) {
    slabs_[piece.slab].free_pages |= piece.pages;
    taken_pages_ -= static_cast<std::size_t>(std::popcount(piece.pages));
  }
}

std::size_t StagingMemory::room() const {
  const std::scoped_lock lock{mutex_};
  return most_slabs_ * slab_size - taken_pages_ * page_size;
}

void StagingMemory::release_if_unused() noexcept {
  std::vector<Slab> unused;  // they are freed after the lock has been released
  const std::scoped_lock lock{mutex_};
  if (taken_pages_ == 0 && !is_pinning_ahead_) unused.swap(slabs_);
}

void StagingMemory::pin_ahead(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(may_pin_ahead_, false)) return;
  is_pinning_ahead_ = true;
  pinner_ = std::jthread{[this, most = std::min(bytes / slab_size, most_slabs_)](const std::stop_token& stop) {
    std::unique_lock held{mutex_};
    while (!stop.stop_requested() && add_slab(held, most)) {
    }
    is_pinning_ahead_ = false;
  }};
}

void StagingMemory::stop_pinning() {
  std::jthread ending;  // it is joined after the lock has been released
  const std::scoped_lock lock{mutex_};
  may_pin_ahead_ = false;
  ending.swap(pinner_);
}

}  // namespace tidemark::pytorch

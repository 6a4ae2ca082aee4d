#include "inject/tracker/pool.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::inject {

// In each of these, memory leaves one state before it enters the other, so that no peak counts it twice.

Pool::TrackedBlock::TrackedBlock(std::shared_ptr<Pool> pool, const events::Block& block)
    : pool_{std::move(pool)}, bytes_{block.bytes} {
  pool_->is_counted_ = true;
  pool_->library_ = block.origin.label;
  pool_->live_ += bytes_;
  pool_->set_reserved(pool_->reserved_);
  entry_.emplace(pool_->heap_, block);
}

Pool::TrackedBlock::~TrackedBlock() {
  entry_.reset();
  pool_->live_ -= bytes_;
  pool_->set_reserved(pool_->reserved_);
}

void Pool::set_reserved(std::size_t bytes) {
  reserved_ = std::max(bytes, live_);
  idle_.set(reserved_ - live_, library_);
}

void GraphMemory::update(Gauges::Graphs reading) {
  if (reading.used != used_) entry_.reset();
  used_ = reading.used;
  idle_.set(std::max(reading.reserved, used_) - used_, origin_.label);
  if (used_ > 0 && !entry_) entry_.emplace(heap_, events::Block{.bytes = used_, .origin = origin_});
}

}  // namespace tidemark::inject

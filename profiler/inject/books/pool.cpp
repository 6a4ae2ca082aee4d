#include "inject/books/pool.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::ledger {

// In each of these, memory leaves one state before it enters the other, so that no peak counts it twice.

Pool::Entry::Entry(std::shared_ptr<Pool> pool, const events::Block& block)
    : pool_{std::move(pool)}, bytes_{block.bytes} {
  pool_->is_counted_ = true;
  pool_->library_ = block.origin.label;
  pool_->live_ += bytes_;
  pool_->set_reserved(pool_->reserved_);
  entry_.emplace(pool_->book_, block);
}

Pool::Entry::~Entry() {
  entry_.reset();
  pool_->live_ -= bytes_;
  pool_->set_reserved(pool_->reserved_);
}

void Pool::set_reserved(std::size_t bytes) {
  reserved_ = std::max(bytes, live_);
  spare_.set(reserved_ - live_, library_);
}

void GraphMemory::update(Gauges::Graphs reading) {
  if (reading.used != used_) entry_.reset();
  used_ = reading.used;
  spare_.set(std::max(reading.reserved, used_) - used_, origin_.label);
  if (used_ > 0 && !entry_) entry_.emplace(book_, events::Block{.bytes = used_, .origin = origin_});
}

}  // namespace tidemark::ledger

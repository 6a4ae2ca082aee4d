#include "storage/constant_table.hpp"

namespace tidemark::detail {
namespace {

/// What it takes on the device. Counting contents alone would let scalars hold 128 times the bound.
std::size_t footprint(const AnyBuffer& constant) {
  constexpr std::size_t block = AllocationOptions{}.alignment;
  return (constant.size_bytes() + block - 1) / block * block;
}

}  // namespace

std::optional<AnyBuffer> ConstantTable::find(const Key& key) {
  const std::scoped_lock lock{mutex_};
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  ++stats_.hits;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->constant;
}

void ConstantTable::add(const Key& key, const AnyBuffer& constant) {
  const std::size_t bytes = footprint(constant);
  const std::scoped_lock lock{mutex_};
  ++stats_.misses;
  if (bytes > max_bytes_) return;

  // Built aside, so that a failed allocation changes neither container.
  std::list<Entry> added;
  added.push_back({std::string{key.second}, constant});
  index_.emplace(added.front().key(), added.begin());

  while (stats_.bytes > max_bytes_ - bytes) drop_oldest();
  entries_.splice(entries_.begin(), added);
  ++stats_.entries;
  stats_.bytes += bytes;
}

void ConstantTable::clear() {
  const std::scoped_lock lock{mutex_};
  while (!entries_.empty()) drop_oldest();
}

ConstantStats ConstantTable::stats() const {
  const std::scoped_lock lock{mutex_};
  return stats_;
}

void ConstantTable::drop_oldest() {
  --stats_.entries;
  stats_.bytes -= footprint(entries_.back().constant);
  index_.erase(entries_.back().key());
  entries_.pop_back();
}

}  // namespace tidemark::detail

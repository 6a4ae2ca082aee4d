#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tidemark/constant_cache.hpp"

namespace tidemark::detail {

/// The entries of a constant cache, in LRU order.
///
/// Under its lock the table copies and destroys buffer handles, but never accesses a buffer. It may therefore be called
/// with the residency lock held.
class ConstantTable {
 public:
  using Key = std::pair<ElementType, std::string_view>;

  explicit ConstantTable(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  /// Counts a hit if it is there.
  std::optional<AnyBuffer> find(const Key& key);
  /// Counts a miss, and keeps the constant unless it alone is over the bound. The key must be new.
  void add(const Key& key, const AnyBuffer& constant);
  void clear();
  ConstantStats stats() const;

 private:
  struct Entry {
    std::string key_bytes;
    AnyBuffer constant;

    Key key() const { return {constant.type(), key_bytes}; }
  };

  void drop_oldest();

  const std::size_t max_bytes_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;                         // the latest first
  std::map<Key, std::list<Entry>::iterator> index_;  // its keys point into the entries
  ConstantStats stats_;
};

}  // namespace tidemark::detail

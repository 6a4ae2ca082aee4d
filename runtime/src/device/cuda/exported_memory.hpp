#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>

namespace tidemark::cuda {

/// The addresses that a network card or another process may have been given. Thread-safe.
class ExportedMemory {
 public:
  void add(std::uintptr_t start, std::size_t bytes) {
    const std::scoped_lock lock{mutex_};
    std::uintptr_t end = start + std::min(bytes, UINTPTR_MAX - start);
    for (auto met = starts_.upper_bound(start); met != starts_.end() && met->second < end; met = starts_.erase(met)) {
      start = std::min(start, met->second);
      end = std::max(end, met->first);
    }
    starts_.emplace(end, start);
  }

  /// For addresses that are no longer mapped.
  void remove(std::uintptr_t start, std::size_t bytes) {
    const std::scoped_lock lock{mutex_};
    const std::uintptr_t end = start + bytes;
    for (auto met = starts_.upper_bound(start); met != starts_.end() && met->second < end;) {
      if (met->second < start) starts_.emplace(start, met->second);
      met->second = end;
      met = met->first > end ? std::next(met) : starts_.erase(met);
    }
  }

  bool overlaps(std::uintptr_t start, std::size_t bytes) const {
    const std::scoped_lock lock{mutex_};
    const auto met = starts_.upper_bound(start);
    return met != starts_.end() && met->second < start + bytes;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::uintptr_t, std::uintptr_t> starts_;  // of stretches that do not overlap, by their ends
};

}  // namespace tidemark::cuda

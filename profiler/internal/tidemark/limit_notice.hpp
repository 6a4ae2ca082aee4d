#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark {

/// Tells the user, once, that a bounded table is full. Each such table has one. Thread-safe.
class LimitNotice {
 public:
  /// The first call sends the diagnostic "reached the limit of LIMIT WHAT, so CONSEQUENCE". Do not hold table_mutex.
  void send(std::uint64_t limit, std::string_view what, std::string_view consequence) {
    if (sent_.test(std::memory_order_relaxed) || sent_.test_and_set(std::memory_order_relaxed)) return;
    diagnose("reached the limit of " + format_count(limit) + " " + std::string{what} + ", so " +
             std::string{consequence});
  }

 private:
  std::atomic_flag sent_;
};

}  // namespace tidemark

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "tidemark/constant_cache.hpp"
#include "tidemark/extension.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/ops/settings.hpp"

#include "core/device_timer.hpp"
#include "core/op_name.hpp"

namespace tidemark::ops {

/// The ops' state for one runtime: settings, caches and statistics. The runtime's streams share it. Thread-safe.
class Context final : public tidemark::detail::Extension {
 public:
  /// Throws InvalidInput for a bad TIDEMARK_DEVICE_TIMING.
  static std::shared_ptr<Context> of(const RuntimeRef& runtime);
  explicit Context(const RuntimeRef& runtime);

  ConstantCache& constants() { return constants_; }
  ConstantCache& tads() { return tads_; }
  DeviceTimer& timer() { return timer_; }

  Settings settings() const;
  void configure(const Settings& settings);
  /// Updates a copy of the settings, taking the lock only if `version` is out of date. A new copy has version 0.
  void refresh(Settings& copy, std::uint64_t& version) const {
    const std::uint64_t latest = version_.load(std::memory_order_acquire);
    if (version == latest) return;
    copy = settings();
    version = latest;
  }

  void count_copy(const OpName& op, std::size_t bytes);
  void count_reuse() { reused_.fetch_add(1, std::memory_order_relaxed); }
  void count_lookup(std::string_view cache, bool hit);
  Stats stats();

 private:
  struct Copies {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  std::vector<CacheStats> caches() const;
  MemoryReport report();

  const RuntimeRef runtime_;
  ConstantCache constants_{runtime_};
  ConstantCache tads_;
  DeviceTimer timer_{runtime_.device()};
  std::atomic<std::uint64_t> reused_{0};
  std::atomic<std::uint64_t> version_{1};

  mutable std::mutex mutex_;
  Settings settings_;
  std::map<std::string_view, Copies> copies_;
  std::map<std::string_view, CacheStats> lookups_;

  const MemorySource source_{[this] { return report(); }};  // last, so that no scrape sees the rest half made
};

}  // namespace tidemark::ops

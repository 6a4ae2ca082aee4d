#pragma once

#include <array>
#include <cstdint>
#include <mutex>

#include "tidemark/pool_figures.hpp"

#include "bindings/torch/abi_types.hpp"

namespace tidemark::pytorch {

/// Adds a runtime's pool to the statistics of PyTorch's own allocator on one device. Thread-safe.
///
/// The pool counts as expandable segments do, which add nothing to `segment` or `inactive_split`.
class Statistics {
 public:
  void add_to(abi::StatsHead& head, abi::StatsTail& tail, const detail::PoolFigures& figures);

  /// Call it around whatever gives memory back to the driver.
  void count_trim(const detail::PoolFigures& before, const detail::PoolFigures& after);
  void count_retry();
  void count_oom();

  void reset_peaks(const detail::PoolFigures& figures);
  void reset_accumulated(const detail::PoolFigures& figures);

 private:
  /// One figure of the pool, for all blocks, the small ones or the large ones.
  struct Series {
    void update(std::uint64_t now, std::uint64_t total_added, std::uint64_t earlier_peak);
    /// For a figure of which only the present value is known.
    void sample(std::uint64_t now);
    void add_to(abi::Stat& stat);

    std::int64_t current = 0;
    std::int64_t peak = 0;
    std::int64_t added = 0;
    std::int64_t added_at_reset = 0;
    std::int64_t current_at_reset = 0;
  };
  using Figure = std::array<Series, 3>;

  struct Counts {
    std::int64_t retries = 0;
    std::int64_t ooms = 0;
    std::int64_t releases = 0;
  };

  // These need the lock.
  void update(const detail::PoolFigures& figures);
  std::array<Figure*, 6> all_figures() {
    return {&allocation_, &allocated_bytes_, &active_, &active_bytes_, &requested_bytes_, &reserved_bytes_};
  }

  std::mutex mutex_;
  Figure allocation_, allocated_bytes_, active_, active_bytes_, requested_bytes_, reserved_bytes_;
  Counts counts_;
  std::uint64_t misses_at_reset_ = 0;
};

}  // namespace tidemark::pytorch

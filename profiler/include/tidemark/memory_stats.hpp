#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/call_stats.hpp"

namespace tidemark {

namespace detail {
struct Reporter;
}  // namespace detail

enum class MemoryKind : std::uint8_t {
  device,
  pinned,          ///< host memory that copies reach at full speed
  write_combined,  ///< pinned memory that the host writes quickly and reads slowly
  managed,         ///< migrates between host and device on demand
  pageable,        ///< ordinary host memory, which the driver does not know
};

/// The enumerator's name, as it appears in metrics.
TIDEMARK_API std::string_view to_string(MemoryKind kind) noexcept;

/// Where the contents of a device's addresses are. The values are stored in recordings.
enum class Residency : std::uint8_t {
  device,
  host,    ///< in host pages, which kernels reach at the same addresses, but slowly
  asleep,  ///< nowhere that a kernel can reach, until the runtime wakes
};

/// Where a pool's bytes are. Always, reserved = requested + padding + pending + cached.
struct Ledger {
  std::size_t reserved = 0;   ///< physical memory taken from the driver
  std::size_t requested = 0;  ///< live blocks, as asked for
  std::size_t padding = 0;    ///< what rounding added to live blocks
  std::size_t pending = 0;    ///< freed, but held for unfinished work elsewhere or for a graph
  std::size_t cached = 0;     ///< free for reuse

  bool operator==(const Ledger&) const = default;
};

struct CacheStats {
  std::string name;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

/// What a device's pool keeps off the device. The device itself holds `reserved - overflowed - asleep`.
struct ResidencyStats {
  std::size_t overflowed = 0;      ///< the reserved memory that is in host pages
  std::size_t asleep = 0;          ///< the reserved memory that the driver has until the runtime wakes
  std::size_t offloaded = 0;       ///< what a framework has copied to the host and freed, to make room
  std::size_t overflow_limit = 0;  ///< for `overflowed` and `offloaded` together; 0 if overflow is off

  // Since the pool was made, by overflow and offloading but not by sleep.
  std::uint64_t moved_to_host = 0;
  std::uint64_t moved_to_device = 0;
  std::chrono::nanoseconds stalled{};  ///< how long moves have held the program up

  bool operator==(const ResidencyStats&) const = default;
};

/// One pool at one moment.
struct PoolStats {
  MemoryKind kind{};
  Ledger bytes;
  std::size_t peak_requested = 0;
  std::size_t peak_reserved = 0;
  std::size_t limit = 0;         ///< 0 if it has none
  std::size_t largest_hole = 0;  ///< the largest stretch of cached memory
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t remapped_pages = 0;
  std::uint64_t ooms = 0;
  std::vector<CacheStats> caches;  ///< each allocation is a hit or a miss in exactly one
  ResidencyStats residency;

  /// The reserved memory that counts against the limit.
  std::size_t resident() const { return bytes.reserved - residency.overflowed - residency.asleep; }
};

/// One further figure about a device. Those with the same metric and labels add up. Over the life of the process a
/// label has at most 256 values, and further ones are added together as "(too many names)".
struct Sample {
  /// Its texts must last as long as the process, as literals do.
  struct Metric {
    const char* name;  ///< a Prometheus name; it is a counter if that ends in "_total", and otherwise a gauge
    const char* help;
  };

  Metric metric;
  std::vector<std::pair<std::string, std::string>> labels;  ///< besides `device` and `uuid`
  std::uint64_t value = 0;
};

/// A GPU's UUID as nvidia-smi prints it.
TIDEMARK_API std::string format_gpu_uuid(std::span<const char, 16> bytes);

/// What one allocator holds on one device.
struct MemoryReport {
  std::string device;  ///< "cuda:0" or "host:0"
  std::string model;
  std::string uuid;  ///< as nvidia-smi prints it; empty for a host device
  std::size_t total_bytes = 0;
  std::optional<std::size_t> free_bytes;     ///< empty if the driver would not say
  std::optional<std::size_t> process_bytes;  ///< all that the driver counts against this process there
  std::vector<PoolStats> pools;
  std::vector<CacheStats> caches;  ///< those that belong to no pool
  std::vector<Sample> samples;
  std::vector<CallStats> op_times;  ///< how long each op has taken on the device
};

/// Puts an allocator in the metrics for as long as this lives. Reports for the same device add up.
///
/// `report` runs on the scraping thread, one call at a time, and never in a forked child. If it throws, or has a
/// name that Prometheus would refuse, that scrape goes without it and a diagnostic is sent. The destructor waits for a
/// call in progress.
class TIDEMARK_API MemorySource {
 public:
  explicit MemorySource(std::function<MemoryReport()> report);
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  ~MemorySource();

 private:
  std::shared_ptr<detail::Reporter> reporter_;
};

}  // namespace tidemark

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/call_stats.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/runtime_ref.hpp"
#include "tidemark/units.hpp"

// How one runtime's ops run, and what they have cost. Every call is thread-safe.
namespace tidemark::ops {

/// Which calls get a pair of events, to measure their time on the device.
enum class DeviceTiming : std::uint8_t {
  off,
  sampled,  ///< on each stream, an op's calls 1, 2, 4, 8 and so on, until they are `sampling_period` apart
  every_call,
};

/// A prime, so that a loop which calls an op several times does not always have the same of them timed.
inline constexpr unsigned sampling_period = 1021;

/// What TIDEMARK_DEVICE_TIMING says, or else `sampled`. Throws InvalidInput unless it is off, sampled or every_call.
TIDEMARK_API DeviceTiming default_device_timing();

struct Settings {
  DeviceTiming device_timing = default_device_timing();
  /// Whether f32 matrix products and convolutions may round their inputs to 10 bits, which tensor cores need.
  bool tf32 = false;
  /// Whether to pass over algorithms whose results can differ from run to run, and to choose none by timing.
  bool deterministic = false;
  /// The most scratch memory that a convolution algorithm, or a stream's cuBLAS handle, may have.
  std::size_t scratch_limit = 1_GiB;
};

TIDEMARK_API Settings settings(const RuntimeRef& runtime);
/// Replaces all of them, for the ops that start from now on.
TIDEMARK_API void configure(const RuntimeRef& runtime, const Settings& settings);

struct Stats {
  /// Operands that were copied because of their layout or type, or because they overlapped an output.
  std::uint64_t copies = 0;
  std::uint64_t copied_bytes = 0;
  /// Results that took over the memory of a temporary.
  std::uint64_t reused_temporaries = 0;
  /// Of the libraries' handles, descriptors and algorithms, in order of name.
  std::vector<CacheStats> caches;
  /// For format_call_table, in order of name: the timed calls that the device has finished. Others are not waited for.
  std::vector<CallStats> device_times;
};

TIDEMARK_API Stats stats(const RuntimeRef& runtime);

}  // namespace tidemark::ops

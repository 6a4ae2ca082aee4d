#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tidemark/runtime.hpp"

#include "e2e/soak/tally.hpp"

namespace tidemark::soak {

/// Whose bytes a check is of.
enum class Subject : std::uint8_t { block, host_block, buffer, workspace };

/// Fills memory with words that depend on a seed and on their position, and checks them: on the host at once, and on a
/// stream in its order. Sizes are whole words. Adding n to every word gives the pattern of seed + n.
class Patterns {
 public:
  using Seed = std::uint32_t;

  /// The device's work must be done before this goes.
  Patterns(Device& device, Tally& tally);
  Patterns(const Patterns&) = delete;
  Patterns& operator=(const Patterns&) = delete;
  ~Patterns();

  static std::uint32_t word(std::size_t position, Seed seed) {
    return static_cast<std::uint32_t>(position) * 2654435761U + seed;
  }

  void write(void* start, std::size_t bytes, Seed seed, Place place) const;
  void check(Subject subject, const void* start, std::size_t bytes, Seed seed, Place place) const;
  /// Holds up the stream, so that the host runs ahead of it.
  void delay(unsigned microseconds, const Stream& stream) const;

  /// Throws if any check that has run so far found a wrong word.
  void require_no_mismatch() const;

 private:
  using Counter = unsigned long long;  // as CUDA's atomics have it

  Device& device_;
  Tally& tally_;
  bool on_gpu_;
  std::span<Counter> mismatches_;  // for each subject, in memory that both sides reach
};

}  // namespace tidemark::soak

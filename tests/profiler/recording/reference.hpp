#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "profiler/recording/script.hpp"

namespace tidemark::test {

/// A random program on one heap, with a second and naive account of it that counts everything afresh at every event.
/// It frees what it never had, allocates over live blocks, maps twice, takes snapshots and often lets no time pass.
class RandomHeap {
 public:
  static constexpr std::array<const char*, 4> labels{"", "weights", "activations", "scratch"};

  struct Moment {
    Ledger bytes;
    std::array<std::uint64_t, labels.size()> by_label{};
    std::array<std::uint64_t, 3> counts{};  ///< allocations, frees and unmatched
    std::uint64_t digest = 0;               ///< of the blocks

    bool operator==(const Moment&) const = default;
  };

  RandomHeap(unsigned seed, std::size_t steps, std::uint64_t checkpoint_every);

  /// The same of a model, from its own figures and blocks.
  Moment seen_in(const recording::HeapModel& model) const;
  const Moment& at(recording::Time time) const;
  /// The first with the most requested.
  std::pair<recording::Time, Moment> fullest(recording::Interval interval) const;

  Script script;
  recording::HeapId heap;

 private:
  static constexpr std::uint64_t page_bytes = 4096;
  static constexpr std::size_t page_count = 32;

  std::uint64_t pick(std::uint64_t bound) { return random_() % bound; }
  recording::Allocated random_block();
  void allocate();
  void free();
  void settle();
  void map();
  void snapshot();
  void count_in(Moment& moment, const recording::Held& held) const;
  void recount();

  std::mt19937 random_;
  std::vector<recording::OriginId> origins_;  ///< in the order of `labels`
  std::map<std::uint64_t, recording::Held> blocks_;
  std::bitset<page_count> pages_;
  std::array<std::uint64_t, 3> counts_{};
  std::map<recording::Time, Moment> moments_{{recording::Time::min(), {}}};
};

}  // namespace tidemark::test

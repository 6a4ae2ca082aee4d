#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/recording/heap_model.hpp"

namespace tidemark::recording {

struct LabelShare {
  TextId label{};
  std::uint64_t bytes = 0;
};

struct NamedLabel {
  TextId id{};
  std::string name;
};

/// A heap's requested bytes by label, for the top labels: those that have held the most so far.
///
/// It can also give their sizes at a marked moment. Nearly every allocation in a growing heap is marked, so marking
/// copies nothing: a top label saves its size when it first changes after the mark.
class LabelShares {
 public:
  void add(TextId label, std::uint64_t bytes, const HeapModel& model);
  /// No more than was added.
  void subtract(TextId label, std::uint64_t bytes);
  void subtract_all();
  void mark() noexcept { ++marks_; }

  // Without those that hold nothing.
  std::vector<LabelShare> now() const;
  std::vector<LabelShare> at_mark() const;
  /// The greatest first.
  std::vector<NamedLabel> greatest(std::size_t count) const;

 private:
  static constexpr std::size_t max_top_labels = 32;

  struct TopLabel {
    NamedLabel label;
    std::uint64_t bytes = 0;
    std::uint64_t peak = 0;
    std::uint64_t saved = 0;
    std::uint64_t saved_for = 0;  ///< which mark
  };

  TopLabel* find(TextId label) noexcept;
  void set(TopLabel& top, std::uint64_t bytes) const noexcept;
  void promote_if_larger(TextId label, std::uint64_t bytes, const HeapModel& model);
  std::vector<LabelShare> shares(bool marked) const;

  std::vector<TopLabel> top_labels_;
  tsl::robin_map<TextId, std::uint64_t> other_labels_;  ///< only while they hold something
  std::uint64_t threshold_ = 0;                         ///< no top label has a lower peak
  std::uint64_t marks_ = 0;
};

}  // namespace tidemark::recording

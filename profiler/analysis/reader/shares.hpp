#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/recording/heap_model.hpp"

namespace tidemark::recording {

/// What the blocks in one layer of a curve have in common.
enum class Grouping : std::uint8_t { label, category, line };

/// Tells the groups of one grouping apart.
enum class GroupKey : std::uint64_t {};

struct Share {
  GroupKey key{};
  std::uint64_t bytes = 0;
};

/// Named as a layer of a MemoryCurve is.
struct NamedGroup {
  GroupKey key{};
  std::string name;
  std::string source;
  OriginId origin{};         ///< of one of its blocks
  bool awaits_name = false;  ///< whether it is a native stack, which `name_by_line` has yet to resolve
};

/// A heap's requested bytes by group, for the top groups: those that have held the most so far.
///
/// It can also give their sizes at a marked moment. Nearly every allocation in a growing heap is marked, so marking
/// copies nothing: a top group saves its size when it first changes after the mark.
class Shares {
 public:
  static constexpr std::size_t max_top_groups = 32;

  explicit Shares(Grouping grouping) : grouping_{grouping} {}

  void add(const Origin& origin, std::uint64_t bytes, const HeapModel& model);
  /// No more than was added.
  void subtract(const Origin& origin, std::uint64_t bytes);
  void subtract_all();
  void mark() noexcept { ++marks_; }

  // Without those that hold nothing.
  std::vector<Share> now() const;
  std::vector<Share> at_mark() const;
  /// In the order of a MemoryCurve's layers.
  std::vector<NamedGroup> greatest(std::size_t count) const;

 private:
  struct TopGroup {
    NamedGroup group;
    std::uint64_t bytes = 0;
    std::uint64_t peak = 0;
    std::uint64_t saved = 0;
    std::uint64_t saved_for = 0;  ///< which mark
  };
  struct KeyHash {
    std::size_t operator()(GroupKey key) const noexcept;
  };

  GroupKey key_of(const Origin& origin) const noexcept;
  NamedGroup group_of(const Origin& origin, const HeapModel& model) const;
  TopGroup* find(GroupKey key) noexcept;
  void set(TopGroup& top, std::uint64_t bytes) const noexcept;
  void promote_if_larger(const Origin& origin, std::uint64_t bytes, const HeapModel& model);
  std::vector<Share> shares(bool marked) const;

  Grouping grouping_;
  std::vector<TopGroup> top_groups_;
  std::vector<GroupKey> top_keys_;  ///< theirs again, side by side, as every event searches them
  tsl::robin_map<GroupKey, std::uint64_t, KeyHash> other_groups_;  ///< only while they hold something
  std::uint64_t threshold_ = 0;                                    ///< no top group has a lower peak
  std::uint64_t marks_ = 0;
};

}  // namespace tidemark::recording

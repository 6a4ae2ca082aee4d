#pragma once

#include <span>
#include <vector>

#include "tidemark/category.hpp"

#include "analysis/reader/snapshot/frame_rules.hpp"
#include "analysis/reader/snapshot/lifetimes.hpp"

namespace tidemark::recording::snapshot {

/// The steps of a snapshot's program, and what its blocks were for. It refers to the snapshot.
class Training {
 public:
  /// `traits` are those of the snapshot's frames.
  Training(const Snapshot& snapshot, std::span<const FrameTraits> traits);

  /// When each of the optimizer's steps ended, in order: by PyTorch's annotations, or else by the stacks.
  const std::vector<Time>& step_ends() const noexcept { return step_ends_; }
  /// `other` unless the snapshot shows it.
  Category category_of(const Lifetime& life) const;
  /// Whether the autograd engine allocated the block, on a thread of its own that runs no Python.
  bool is_from_backward_thread(const Lifetime& life) const;

 private:
  struct StackTraits {
    FrameTraits::Phase phase{};
    bool has_python = false;
  };

  void find_annotated_steps();
  void find_steps_in_stacks();

  const Snapshot& snapshot_;
  std::vector<StackTraits> stacks_;
  bool trace_has_python_ = false;
  std::vector<Time> step_begins_;
  std::vector<Time> step_ends_;
};

}  // namespace tidemark::recording::snapshot

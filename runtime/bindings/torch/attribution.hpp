#pragma once

#include <atomic>

#include "tidemark/events.hpp"
#include "tidemark/label.hpp"

namespace tidemark::pytorch {

/// Works out whom an allocation is for. PyTorch runs a backward pass on threads of its own, which have no scopes, and
/// abandons it midway if it fails, so that a label is never taken off.
class Attribution {
 public:
  /// Identifies the backward pass that the calling thread is working on, or gives `no_pass`.
  using CurrentPass = int (*)();
  static constexpr int no_pass = -1;

  explicit Attribution(CurrentPass current_pass) : current_pass_{current_pass} {}

  /// Labels what this thread allocates until the next call. One that is set in a backward pass holds only in that.
  void set_label(Label label);
  Label label() const;

  /// Called before a backward pass: its threads allocate under this one's scopes.
  void lend_scope();
  ScopePath scope() const;

  /// If not, there is no label, and each thread's scope is its own.
  bool is_in_use() const {
    return has_labelled_.load(std::memory_order_relaxed) || lent_.load(std::memory_order_relaxed) != ScopePath{};
  }

 private:
  CurrentPass current_pass_;
  std::atomic<bool> has_labelled_{false};
  std::atomic<ScopePath> lent_{};
};

}  // namespace tidemark::pytorch

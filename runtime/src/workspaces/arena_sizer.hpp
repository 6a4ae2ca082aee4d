#pragma once

#include <cstddef>

#include "tidemark/workspace_policy.hpp"

namespace tidemark::detail {

/// Throws InvalidInput, naming the field, for a policy that cannot work.
void check_policy(const WorkspacePolicy& policy);

/// Decides how large one arena should be. It is arithmetic, and knows nothing of memory.
class ArenaSizer {
 public:
  explicit ArenaSizer(const WorkspacePolicy& policy);

  std::size_t size() const { return size_; }
  bool may_overflow() const;

  /// `need` is the size at which the cycle would not have overflowed. A cycle that needed nothing teaches nothing.
  void end_cycle(std::size_t need);
  void allocated() { last_allocated_ = size_; }
  /// There was no memory for the present size. It gives up the margin, and next time the growth; false if it has no
  /// more to give up.
  bool shrink_after_oom();

 private:
  void grow_to_hold(std::size_t need);

  WorkspacePolicy policy_;
  std::size_t size_;
  std::size_t last_allocated_;
  unsigned cycles_to_learn_;
  std::size_t largest_need_ = 0;
  std::size_t without_margin_ = 0;
};

}  // namespace tidemark::detail

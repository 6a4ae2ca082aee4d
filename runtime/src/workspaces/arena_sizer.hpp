#pragma once

#include <cstddef>

#include "tidemark/workspace_policy.hpp"

namespace tidemark::detail {

/// Throws InvalidInput, naming the field, for a policy that cannot work.
void check_policy(const WorkspacePolicy& policy);

/// Computes the size of one arena from its policy and from the demand of past cycles. It touches no memory.
class ArenaSizer {
 public:
  explicit ArenaSizer(const WorkspacePolicy& policy);

  std::size_t size() const { return size_; }
  bool may_overflow() const;

  /// `need` is the size at which the cycle would not have overflowed. A cycle that needed nothing is ignored.
  void end_cycle(std::size_t need);
  void allocated() { last_allocated_ = size_; }
  /// Lowers the size after it could not be allocated. The first call gives up the margin, and the second the growth.
  /// Returns false if there is nothing left to give up.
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

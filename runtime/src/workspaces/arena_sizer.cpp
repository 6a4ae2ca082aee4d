#include "workspaces/arena_sizer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "placement/span.hpp"

namespace tidemark::detail {
namespace {

std::size_t starting_size(const WorkspacePolicy& policy) { return std::max(policy.initial_size, policy.min_size); }

unsigned cycles_to_learn(const WorkspacePolicy& policy) {
  if (policy.learning == WorkspacePolicy::Learning::none) return 0;
  return policy.learning == WorkspacePolicy::Learning::first_cycle ? 1 : policy.learning_cycles;
}

}  // namespace

void check_policy(const WorkspacePolicy& policy) {
  const std::size_t start = starting_size(policy);
  if (start > policy.max_size) {
    throw InvalidInput{fmt::format("{}: {} is more than max_size, {}",
                                   start == policy.initial_size ? "initial_size" : "min_size", format_size(start),
                                   format_size(policy.max_size))};
  }
  if (policy.learning == WorkspacePolicy::Learning::largest_cycle && policy.learning_cycles == 0) {
    throw InvalidInput{"learning_cycles: it must be at least 1"};
  }
  if (start == 0 && policy.reset == WorkspacePolicy::Reset::ring) {
    throw InvalidInput{"reset: a ring needs an initial_size or a min_size"};
  }
  if (start == 0 && policy.learning == WorkspacePolicy::Learning::none &&
      policy.overflow == WorkspacePolicy::Overflow::fail) {
    throw InvalidInput{"overflow: with no size and no learning, every request would fail"};
  }
}

ArenaSizer::ArenaSizer(const WorkspacePolicy& policy)
    : policy_{policy},
      size_{starting_size(policy)},
      last_allocated_{size_},
      cycles_to_learn_{cycles_to_learn(policy)} {}

bool ArenaSizer::may_overflow() const {
  return policy_.overflow != WorkspacePolicy::Overflow::fail || (size_ == 0 && cycles_to_learn_ != 0);
}

void ArenaSizer::end_cycle(std::size_t need) {
  if (need == 0) return;
  if (cycles_to_learn_ != 0) {
    largest_need_ = std::max(largest_need_, need);
    if (--cycles_to_learn_ == 0) grow_to_hold(largest_need_);
  } else if (policy_.overflow == WorkspacePolicy::Overflow::regrow) {
    grow_to_hold(need);
  }
}

void ArenaSizer::grow_to_hold(std::size_t need) {
  if (need <= size_) return;
  const std::size_t spare = policy_.sizing == WorkspacePolicy::Sizing::overallocate ? need * 3 / 10 : 0;
  size_ = std::min(round_up(need + spare, min_alignment), policy_.max_size);
  without_margin_ = std::min(round_up(need, min_alignment), size_);
}

bool ArenaSizer::shrink_after_oom() {
  if (size_ == last_allocated_) return false;
  size_ = size_ > without_margin_ ? std::max(without_margin_, last_allocated_) : last_allocated_;
  // The shortage may pass, so the next cycle asks again.
  if (size_ == last_allocated_ && policy_.learning != WorkspacePolicy::Learning::none) cycles_to_learn_ = 1;
  return true;
}

}  // namespace tidemark::detail

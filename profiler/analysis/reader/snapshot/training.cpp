#include "analysis/reader/snapshot/training.hpp"

#include <algorithm>
#include <chrono>
#include <map>

namespace tidemark::recording::snapshot {
namespace {

/// Whether the block was live at any of these moments, which are in order.
bool is_live_at_any(const Lifetime& life, const std::vector<Time>& moments) {
  const auto next = std::ranges::upper_bound(moments, life.born);
  return next != moments.end() && *next < life.freed;
}

}  // namespace

Training::Training(const Snapshot& snapshot, std::span<const FrameTraits> traits) : snapshot_{snapshot} {
  for (const std::vector<std::uint32_t>& stack : snapshot.stacks) {
    StackTraits& found = stacks_.emplace_back();
    for (const std::uint32_t frame : stack) {
      if (found.phase == FrameTraits::Phase::unknown) found.phase = traits[frame].phase;
      found.has_python = found.has_python || traits[frame].author != FrameTraits::Author::native;
    }
  }
  trace_has_python_ = std::ranges::any_of(
      snapshot.trace, [this](const TraceEntry& entry) { return stacks_[entry.context.stack].has_python; });
  find_annotated_steps();
  if (step_ends_.empty()) find_steps_in_stacks();
}

/// An optimizer that wraps another, or one of a GAN's two, would count each step twice. So only the name that steps
/// most often is followed, and only its outermost ranges.
void Training::find_annotated_steps() {
  std::map<std::uint32_t, std::size_t> counts;
  for (const Annotation& annotation : snapshot_.annotations) {
    if (snapshot_.labels[annotation.name].starts_with("Optimizer.step#")) ++counts[annotation.name];
  }
  if (counts.empty()) return;
  const std::uint32_t name = std::ranges::max_element(counts, {}, [](const auto& one) { return one.second; })->first;

  // Times are cut to microseconds, and what shares the last one with a step's end is taken to be within the step.
  constexpr Time rest_of_microsecond = std::chrono::microseconds{1} - Time{1};
  std::size_t depth = 0;
  for (const Annotation& annotation : snapshot_.annotations) {
    if (annotation.name != name) continue;
    if (!annotation.is_end) {
      if (depth++ == 0) step_begins_.push_back(annotation.time);
    } else {
      if (depth > 0) --depth;
      if (depth == 0) step_ends_.push_back(annotation.time + rest_of_microsecond);
    }
  }
}

/// A step is a run of the optimizer's allocations, and is over by the next allocation that is not one of those.
void Training::find_steps_in_stacks() {
  bool is_in_step = false;
  for (const TraceEntry& entry : snapshot_.trace) {
    if (entry.action != TraceEntry::Action::alloc) continue;
    if (is_in_step == (stacks_[entry.context.stack].phase == FrameTraits::Phase::optimizer)) continue;
    is_in_step = !is_in_step;
    (is_in_step ? step_begins_ : step_ends_).push_back(entry.time - Time{1});
  }
  if (is_in_step) step_ends_.push_back(snapshot_.trace.back().time + Time{1});
  // A fused optimizer allocates only in its first step, so a lone run says nothing of how many there were.
  if (step_ends_.size() == 1) {
    step_begins_.clear();
    step_ends_.clear();
  }
}

bool Training::is_from_backward_thread(const Lifetime& life) const {
  const Context& context = life.block.context;
  if (stacks_[context.stack].has_python) return false;
  // With Python's stacks alone, that thread's are empty. A snapshot with categories is not from PyTorch's allocator.
  if (context.stack == 0) return trace_has_python_ && life.born != Lifetime::before_trace && !context.category;
  return stacks_[context.stack].phase == FrameTraits::Phase::backward;
}

Category Training::category_of(const Lifetime& life) const {
  using enum FrameTraits::Phase;
  const Context& context = life.block.context;
  if (context.category) return *context.category;
  if (snapshot_.pools[context.pool].capture != 0) return Category::graph_pools;

  const bool is_never_freed = life.freed == Time::max();
  switch (is_from_backward_thread(life) ? backward : stacks_[context.stack].phase) {
    case loading:
      return Category::parameters;
    case forward:
      return Category::activations;
    case gradient:
      return Category::gradients;
    case workspace:
      return Category::workspaces;
    case optimizer:
      // Its state outlasts a step, and its temporaries do not. A snapshot at an OOM may be within a step.
      if (life.born == Lifetime::before_trace || step_ends_.empty()) {
        return is_never_freed ? Category::optimizer : Category::other;
      }
      return is_live_at_any(life, step_ends_) ? Category::optimizer : Category::other;
    case backward:
      // Of what a backward pass computes, only the gradients are left for the optimizer.
      if (is_live_at_any(life, step_begins_) || is_live_at_any(life, step_ends_)) return Category::gradients;
      return step_ends_.empty() || is_never_freed ? Category::other : Category::activations;
    default:
      return Category::other;
  }
}

}  // namespace tidemark::recording::snapshot

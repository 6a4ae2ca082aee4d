#include "workspaces/scope_frame.hpp"

#include <utility>

namespace tidemark::detail {
namespace {

// It has no destructor, so a scope may close while its thread or the process exits.
constinit thread_local ScopeFrame* top = nullptr;

}  // namespace

ScopeFrame::ScopeFrame(ArenaSource* arena_source) : arena_source_{arena_source}, below_{std::exchange(top, this)} {
  current_arena_source = arena_source;
}

ScopeFrame::~ScopeFrame() {
  ScopeFrame** link = &top;
  while (*link != this) link = &(*link)->below_;
  *link = below_;
  current_arena_source = top != nullptr ? top->arena_source_ : nullptr;
}

ArenaSource* ScopeFrame::parent() {
  const ScopeFrame* frame = top;
  while (frame != nullptr && frame->arena_source_ == current_arena_source) frame = frame->below_;
  return frame != nullptr ? frame->arena_source_ : nullptr;
}

}  // namespace tidemark::detail

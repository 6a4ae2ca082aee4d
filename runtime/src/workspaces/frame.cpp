#include "workspaces/frame.hpp"

#include <utility>

namespace tidemark::detail {
namespace {

// It has no destructor, so a scope may close while its thread or the process exits.
constinit thread_local Frame* top = nullptr;

}  // namespace

Frame::Frame(Lender* lender) : lender_{lender}, below_{std::exchange(top, this)} { current_lender = lender; }

Frame::~Frame() {
  Frame** link = &top;
  while (*link != this) link = &(*link)->below_;
  *link = below_;
  current_lender = top != nullptr ? top->lender_ : nullptr;
}

Lender* Frame::parent() {
  const Frame* frame = top;
  while (frame != nullptr && frame->lender_ == current_lender) frame = frame->below_;
  return frame != nullptr ? frame->lender_ : nullptr;
}

}  // namespace tidemark::detail

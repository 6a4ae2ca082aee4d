#include "bindings/torch/attribution.hpp"

namespace tidemark::pytorch {
namespace {

struct ThreadLabel {
  Label label;
  int pass = Attribution::no_pass;
};

constinit thread_local ThreadLabel thread_label;

}  // namespace

void Attribution::set_label(Label label) {
  has_labelled_.store(true, std::memory_order_relaxed);
  thread_label = {label, current_pass_()};
}

Label Attribution::label() const {
  const auto [label, pass] = thread_label;
  return label == Label{} || pass == current_pass_() ? label : Label{};
}

void Attribution::lend_scope() {
  // A pass within a pass, as checkpointing starts, stays under the outer one's scopes.
  if (current_pass_() == no_pass) lent_.store(current_scope(), std::memory_order_relaxed);
}

ScopePath Attribution::scope() const {
  const ScopePath own = current_scope();
  const ScopePath lent = lent_.load(std::memory_order_relaxed);
  return own != ScopePath{} || lent == ScopePath{} || current_pass_() == no_pass ? own : lent;
}

}  // namespace tidemark::pytorch

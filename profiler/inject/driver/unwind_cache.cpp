#include "inject/driver/unwind_cache.hpp"

namespace tidemark::inject {

[[gnu::no_sanitize_address]] std::optional<NativeCaller> UnwindCache::find(const std::uintptr_t* frame) const {
  const Node* node = root_.first_caller;
  if (reach_ == Reach::same_depth) {
    if (const auto root = roots_.find(frame); root != roots_.end()) node = root->second.first_caller;
  }
  while (node != nullptr) {
    const bool matches = frame[node->link.offset] == node->link.address;
    if (matches && node->first_caller == nullptr) return node->result;
    node = matches ? node->first_caller : node->sibling;
  }
  return std::nullopt;
}

void UnwindCache::add(const std::uintptr_t* frame, std::span<const ReturnSlot> returns, NativeCaller result) {
  if (reach_ == Reach::any_depth && returns.back().offset > max_offset_at_any_depth) return;
  if (nodes_.size() + returns.size() > max_nodes) *this = UnwindCache{reach_};
  Node* node = reach_ == Reach::any_depth ? &root_ : &roots_[frame];
  for (const ReturnSlot& link : returns) {
    Node* caller = node->first_caller;
    while (caller != nullptr && caller->link != link) caller = caller->sibling;
    if (caller == nullptr) {
      caller = node->first_caller = &nodes_.emplace_back(Node{.link = link, .sibling = node->first_caller});
    }
    node = caller;
  }
  node->result = result;
}

}  // namespace tidemark::inject

#include "inject/driver/unwind_cache.hpp"

namespace tidemark::inject {

[[gnu::no_sanitize_address]] std::optional<NativeCaller> UnwindCache::find(const void* frame) const {
  const auto root = roots_.find(frame);
  for (const Node* node = root != roots_.end() ? root->second.first_caller : nullptr; node != nullptr;) {
    const bool matches = *node->link.slot == node->link.address;
    if (matches && node->first_caller == nullptr) return node->result;
    node = matches ? node->first_caller : node->sibling;
  }
  return std::nullopt;
}

void UnwindCache::add(const void* frame, std::span<const ReturnSlot> returns, NativeCaller result) {
  if (nodes_.size() + returns.size() > max_nodes) *this = {};
  Node* node = &roots_[frame];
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

#include "analysis/reader/call_paths.hpp"

#include <optional>

#include "tidemark/label.hpp"
#include "tidemark/name_family.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {

std::string without_counters(std::string_view name) {
  name = name.substr(0, Label::max_bytes);
  const std::optional<NameFamily> family = family_of(name);
  return family && family->kind == NameFamily::Kind::numbered ? family->name : std::string{name};
}

std::uint32_t CallPaths::name_number(std::string_view name) {
  return names_.try_emplace(without_counters(name), names_.size()).first->second;
}

std::uint32_t CallPaths::scope_number(ScopeId scope, const HeapModel& model) {
  // A scope's id is higher than its parent's, so numbering them in order needs no recursion.
  while (scope_numbers_.size() <= static_cast<std::size_t>(scope)) {
    const ScopeName& next = model.scope(ScopeId{static_cast<std::uint32_t>(scope_numbers_.size())});
    const std::pair key{scope_numbers_[static_cast<std::size_t>(next.parent)], name_number(model.text(next.name))};
    scope_numbers_.push_back(scopes_.try_emplace(key, scopes_.size() + 1).first->second);
  }
  return scope_numbers_[static_cast<std::size_t>(scope)];
}

std::uint32_t CallPaths::add(HeapId heap, const Origin& origin, const HeapModel& model) {
  Key key{heap,
          origin.file,
          origin.line,
          name_number(model.text(origin.label)),
          scope_number(origin.scope, model),
          origin.stack,
          origin.frame,
          origin.module,
          origin.category == Category::workspaces};
  if (paths_.size() >= max_detailed && !paths_.contains(key)) {
    key = {heap, origin.file, origin.line, 0, 0, {}, {}, {}, false};
  }
  if (paths_.size() >= 2 * max_detailed && !paths_.contains(key)) key = {heap, {}, 0, 0, 0, {}, {}, {}, false};
  return paths_.try_emplace(key, paths_.size()).first->second;
}

std::size_t CallPaths::memory_bytes() const noexcept {
  constexpr std::size_t bucket_bytes = 24;
  return (by_origin_.bucket_count() * bucket_bytes) + (paths_.size() * map_node_bytes);
}

}  // namespace tidemark::recording

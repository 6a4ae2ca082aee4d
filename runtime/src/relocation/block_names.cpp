#include "relocation/block_names.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/events/provenance.hpp"

namespace tidemark::detail {

Category category_of(const AllocationInfo& block) { return events::attribution_of(block.provenance).category; }

bool has_name(const AllocationInfo& block, std::string_view name) {
  if (name.empty()) return false;
  if (name == block.label.text() || name == to_string(category_of(block))) return true;
  return block.scope != ScopePath{} &&
         fmt::format("/{}/", to_string(block.scope)).find(fmt::format("/{}/", name)) != std::string::npos;
}

bool has_any_name(const AllocationInfo& block, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return has_name(block, name); });
}

std::vector<std::string> main_names(const AllocationInfo& block) {
  std::vector names{std::string{block.label.text()}, to_string(block.scope),
                    std::string{to_string(category_of(block))}};
  std::erase(names, "");
  return names;
}

}  // namespace tidemark::detail

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tidemark/category.hpp"

#include "placement/span.hpp"

// The names by which a program chooses blocks; see tidemark/residency.hpp.
namespace tidemark::detail {

Category category_of(const AllocationInfo& block);
bool has_name(const AllocationInfo& block, std::string_view name);
bool has_any_name(const AllocationInfo& block, const std::vector<std::string>& names);
/// For messages: its label, its whole scope and its category, as far as it has them.
std::vector<std::string> main_names(const AllocationInfo& block);

}  // namespace tidemark::detail

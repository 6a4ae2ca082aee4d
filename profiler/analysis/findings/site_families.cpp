#include "analysis/findings/site_families.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include <fmt/ranges.h>

#include "tidemark/name_family.hpp"

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

/// A family with more members than this is large.
constexpr std::size_t most_numbered_apart = 32;
constexpr std::size_t most_prefixed_apart = 256;

std::vector<std::string> scope_names(const Site& site) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(site.scopes, '/')) names.emplace_back(name.begin(), name.end());
  return names;
}

}  // namespace

SiteFamilies::SiteFamilies(std::span<const Owner> owners) {
  std::set<std::string> names;
  for (const Owner& owner : owners) {
    names.insert(owner.site.label);
    for (std::string& name : scope_names(owner.site)) names.insert(std::move(name));
  }

  std::map<std::string, std::size_t> members;
  for (const std::string& name : names) {
    for (std::optional<NameFamily> family = family_of(name); family; family = family_of(family->name)) {
      const std::size_t count = ++members[family->name];
      // A name that the recorder has already folded, such as "step #", shows that its family was large, however few
      // members are still live.
      const bool is_large = family->kind == NameFamily::Kind::numbered
                                ? count > most_numbered_apart || names.contains(family->name)
                                : count > most_prefixed_apart;
      if (is_large) large_.insert(family->name);
      if (count > 1) break;  // a family counts as one member of its own family
    }
  }
}

std::string SiteFamilies::shared_name(std::string_view name) const {
  std::string shared{name};
  if (large_.empty()) return shared;
  for (std::optional<NameFamily> family = family_of(name); family; family = family_of(family->name)) {
    if (large_.contains(family->name)) shared = family->name;
  }
  return shared;
}

Site SiteFamilies::shared_site(Site site) const {
  std::vector<std::string> scopes = scope_names(site);
  for (std::string& name : scopes) name = shared_name(name);
  site.scopes = fmt::to_string(fmt::join(scopes, "/"));
  site.label = shared_name(site.label);
  return site;
}

std::vector<Owner> SiteFamilies::merge(std::span<const Owner> owners) const {
  std::vector<Owner> merged;
  std::map<Site, std::size_t> places;
  for (const Owner& owner : owners) {
    const auto [place, is_new] = places.try_emplace(shared_site(owner.site), merged.size());
    if (is_new) merged.push_back({.site = place->first, .origin = owner.origin});
    Owner& sum = merged[place->second];
    auto bytes = static_cast<std::uint64_t>(sum.bytes);
    add_to(bytes, static_cast<std::uint64_t>(owner.bytes));
    sum.bytes = static_cast<std::int64_t>(bytes);
    sum.blocks += owner.blocks;
  }
  std::ranges::stable_sort(merged, std::greater{}, &Owner::bytes);
  return merged;
}

}  // namespace tidemark::recording

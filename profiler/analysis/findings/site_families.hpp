#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/owners.hpp"

namespace tidemark::recording {

/// Finds the counters and ids in the labels and scopes of a heap's owners. A recording keeps the first members of a
/// family apart, so one leak is spread over "step 0" to "step 255" and "step #". A few, such as "layer1" and "layer2",
/// are left as they are.
class SiteFamilies {
 public:
  explicit SiteFamilies(std::span<const Owner> owners);

  /// One owner for each shared site, the most bytes first. `owners` must have the most bytes first too.
  std::vector<Owner> merge(std::span<const Owner> owners) const;

 private:
  /// With each name that is of a large family replaced by the family's.
  Site shared_site(Site site) const;
  std::string shared_name(std::string_view name) const;

  std::set<std::string, std::less<>> large_;
};

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

struct Locality {
  struct Check {
    SiteText site;
    std::string device;
    std::string verdict;
    bool usable = false;
    std::uint64_t count = 0;
  };

  struct Pageable {
    SiteText site;
    std::string device;
    std::uint64_t copies = 0;
    std::uint64_t repeated = 0;
  };

  struct Bounce {
    SiteText site;
    std::string device;
    std::uint64_t transfers = 0;
    std::uint64_t bytes = 0;
  };

  std::vector<Check> checks;  ///< one for each verdict at each site, the unusable first
  std::vector<Pageable> pageable;
  std::vector<Bounce> bounces;
  std::uint64_t checked = 0;
  std::uint64_t unusable = 0;
};

Locality locality_in(const HeapModel& model);

/// Where the bytes of a pointer with that verdict are. Empty for a verdict of a later version.
std::string_view meaning_of(std::string_view verdict);

}  // namespace tidemark::viewer

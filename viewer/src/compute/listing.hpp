#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compute/inventory.hpp"

namespace tidemark::viewer {

struct Filter {
  /// Words that must all occur, in any letter case, in an item's label, line, function, scopes, stream or status.
  /// One that begins with "-" must not occur, and ">1MiB" and "<4KiB" bound the size.
  std::string text;
  std::optional<SiteText> site;

  bool operator==(const Filter&) const = default;
};

/// The items of an inventory that pass a filter.
struct Listing {
  enum Column : std::uint8_t { label, size, line, status, current, stream, age, device_use, host_use, address };

  Shared<Inventory> inventory;
  std::vector<std::uint32_t> rows;         ///< each is an item
  std::vector<std::uint32_t> row_of_item;  ///< Inventory::none for one that did not pass
  std::uint64_t bytes = 0;                 ///< of the rows that are live blocks
  std::string problem;                     ///< with the filter; the rest of it still applies
};

/// Rows that are equal in that column stay in the inventory's order.
Listing listing_of(const Shared<Inventory>& inventory, const Filter& filter, Order order);

}  // namespace tidemark::viewer

#include "ledger/range_names.hpp"

#include <functional>
#include <string>

namespace tidemark::ledger {
namespace {

/// With each run of digits as one '#'.
std::string family_of(std::string_view name) {
  std::string family;
  for (const char letter : name) {
    if (letter < '0' || letter > '9') {
      family += letter;
    } else if (!family.ends_with('#')) {
      family += '#';
    }
  }
  return family;
}

}  // namespace

RangeNames::Known* RangeNames::find(std::string_view name, bool add) noexcept {
  const std::size_t hash = std::hash<std::string_view>{}(name) | 1;  // 0 marks an empty place
  for (std::size_t i = hash >> 1;; ++i) {
    Known& place = known_[i % known_.size()];
    std::size_t held = place.hash.load(std::memory_order_relaxed);
    if (held == 0) {
      if (!add || count_.fetch_add(1, std::memory_order_relaxed) >= max_names) return nullptr;
      if (place.hash.compare_exchange_strong(held, hash, std::memory_order_relaxed)) return &place;
    }
    if (held == hash) return &place;
  }
}

Label RangeNames::label_for(std::string_view name) {
  name = name.substr(0, 2 * Label::max_bytes);
  if (find(name, false) != nullptr) return name;

  const std::string family_name = family_of(name);
  Known* family = find(family_name, true);
  if (family == nullptr) return "(too many ranges)";
  const bool has_room = family->members.load(std::memory_order_relaxed) < max_in_family;
  if (!has_room || find(name, true) == nullptr) return family_name;
  family->members.fetch_add(1, std::memory_order_relaxed);
  return name;
}

}  // namespace tidemark::ledger

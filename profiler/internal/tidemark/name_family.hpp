#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

// Programs write counters, ids and times into labels and scopes, which last for ever. So names are grouped in families,
// and once a family is large its further members share the family's name, as in "step #".
namespace tidemark {

struct NameFamily {
  enum class Kind : std::uint8_t {
    numbered,  ///< its members differ only in numbers: counters, times, hexadecimal ids and UUIDs
    prefixed,  ///< they share only their first word. It catches ids that are made of letters, and file names
  };

  Kind kind;
  std::string name;  ///< with '#' for each number, or '*' for the rest. It is no longer than a member's
};

/// The numbered family of a name that has numbers, and otherwise its prefixed one. A short single word has neither.
///
/// A family's name may have a family in turn: "load shard 7" is in "load shard #", which is in "load *", which is in
/// none.
TIDEMARK_API std::optional<NameFamily> family_of(std::string_view name);

/// What is left of a family's `allowance` in a table that has `count` of its `capacity`. It shrinks as the table fills,
/// so that many large families together still leave room for other names.
constexpr std::size_t allowance_in_table(std::size_t allowance, std::size_t count, std::size_t capacity) {
  if (count < capacity / 2) return allowance;
  return allowance / (count < capacity / 8 * 7 ? 16 : 128);
}

}  // namespace tidemark

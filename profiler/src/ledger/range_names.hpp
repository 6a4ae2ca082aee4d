#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tidemark/label.hpp"

namespace tidemark::ledger {

/// Names NVTX ranges as scopes. Programs number their ranges, as in "step 1234", and labels and scopes last for ever.
/// So once a few names have differed only in their digits, the rest of that family are "step #".
///
/// It takes no lock of its own, and needs no constructor to have run.
class RangeNames {
 public:
  static constexpr std::size_t max_in_family = 32;
  /// Beyond this many, new ones are all "(too many ranges)".
  static constexpr std::size_t max_names = 4096;

  Label label_for(std::string_view name);

 private:
  struct Known {
    std::atomic<std::size_t> hash = 0;
    std::atomic<std::uint32_t> members = 0;  ///< if it is a family's name
  };

  /// Null if it is not known, and `add` is false or there is no room.
  Known* find(std::string_view name, bool add) noexcept;

  std::array<Known, 2 * max_names> known_{};  // open addressing
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace tidemark::ledger

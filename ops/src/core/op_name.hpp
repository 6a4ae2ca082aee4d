#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/label.hpp"

namespace tidemark::ops {

/// Whether an op's output may be exactly the same elements as an input. With any other overlap, the input is copied
/// first.
enum class InPlace : std::uint8_t { copied, allowed };

/// An op's name, stated once for its timing, its metrics, its errors and the label of its memory.
/// Declare it at namespace scope, so that all are made as the library loads.
struct OpName {
  static constexpr std::size_t max_count = 128;

  explicit OpName(std::string_view text, InPlace overlap = InPlace::copied)
      : call{"ops." + std::string{text}, CallKind::api}, label{text}, in_place{overlap} {
    invariant(index < max_count, "there is room for every op's name");
  }

  static inline constinit std::size_t count = 0;

  Call call;
  Label label;
  InPlace in_place;
  std::size_t index = count++;
};

}  // namespace tidemark::ops

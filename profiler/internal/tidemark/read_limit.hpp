#pragma once

#include <cstdint>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"

namespace tidemark {

/// An input would take more memory than its ReadLimit allows. Unlike damage, this ends the reading.
class TIDEMARK_API ReadLimitExceeded : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// How much memory a reader may spend on one input. A few compressed bytes can stand for millions of blocks, so the
/// limit is a fixed allowance and a multiple of the input's size. Real inputs need less than a third of that multiple.
class TIDEMARK_API ReadLimit {
 public:
  static constexpr std::uint64_t default_allowance = std::uint64_t{256} << 20;
  static constexpr std::uint64_t per_input_byte = 512;

  /// TIDEMARK_READ_LIMIT replaces the default allowance. Throws InvalidInput if that is not a size.
  ReadLimit();

  /// The input is known to have at least this many bytes.
  void note_input_size(std::uint64_t bytes) noexcept;
  /// Throws ReadLimitExceeded if `memory` is over the limit.
  void require(std::uint64_t memory) const;

 private:
  std::uint64_t allowance_;
  std::uint64_t input_bytes_ = 0;
};

}  // namespace tidemark

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tidemark::hooks {

/// An x86-64 instruction that can run at another address.
struct MovableInstruction {
  std::size_t length = 0;
  /// Where it has a 32-bit displacement from its own end, which must be adjusted when it moves. 0 if it has none.
  std::size_t displacement_at = 0;
};

/// Decodes one of the instructions with which compilers begin functions. Nothing for any other, such as a call or a
/// branch.
std::optional<MovableInstruction> decode_prologue_instruction(const std::uint8_t* code) noexcept;

}  // namespace tidemark::hooks

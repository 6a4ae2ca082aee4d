#include "hooks/prologue.hpp"

#include <algorithm>
#include <initializer_list>

namespace tidemark::hooks {
namespace {

bool is_one_of(std::uint8_t byte, std::initializer_list<std::uint8_t> bytes) {
  return std::ranges::find(bytes, byte) != bytes.end();
}

/// The instruction whose ModRM byte is at `code[at]`, and which ends in an immediate operand of that size.
MovableInstruction with_operands(const std::uint8_t* code, std::size_t at, std::size_t immediate_bytes) {
  const unsigned mode = code[at] >> 6U;
  const unsigned operand = code[at] & 7U;
  std::size_t end = at + 1;
  if (mode == 0 && operand == 5) return {end + 4 + immediate_bytes, end};  // [rip + displacement]
  if (mode != 3 && operand == 4) {                                         // a SIB byte follows
    const bool has_no_base = mode == 0 && (code[end] & 7U) == 5;
    end += has_no_base ? 5 : 1;
  }
  if (mode == 1) end += 1;
  if (mode == 2) end += 4;
  return {end + immediate_bytes};
}

}  // namespace

std::optional<MovableInstruction> decode_prologue_instruction(const std::uint8_t* code) noexcept {
  const bool has_prefix = is_one_of(code[0], {0x66, 0xf3});
  std::size_t at = has_prefix ? 1 : 0;
  const bool is_wide = (code[at] & 0xf8U) == 0x48;  // REX.W
  if ((code[at] & 0xf0U) == 0x40) ++at;             // REX
  const std::uint8_t opcode = code[at++];

  // movups, endbr64, nop, movaps, xorps, movdqa and pxor
  if (opcode == 0x0f && is_one_of(code[at], {0x10, 0x11, 0x1e, 0x1f, 0x28, 0x29, 0x57, 0x6f, 0xef})) {
    return with_operands(code, at + 1, 0);
  }
  if (has_prefix) return std::nullopt;  // it would change the size of an immediate

  if ((opcode & 0xf8U) == 0x50 || opcode == 0x90) return MovableInstruction{at};    // push, nop
  if ((opcode & 0xf8U) == 0xb8) return MovableInstruction{at + (is_wide ? 8 : 4)};  // mov of an immediate
  if (opcode == 0xe9) return MovableInstruction{at + 4, at};                        // jmp
  if (opcode == 0xff && code[at] == 0x25) return with_operands(code, at, 0);        // jmp through a pointer
  if (is_one_of(opcode, {0x80, 0x83})) return with_operands(code, at, 1);           // sub, cmp and the like
  if (is_one_of(opcode, {0x81, 0xc7})) return with_operands(code, at, 4);           // the same, and mov
  // add, sub, xor, cmp, movsxd, test, mov and lea
  if (is_one_of(opcode, {0x01, 0x29, 0x31, 0x39, 0x3b, 0x63, 0x85, 0x88, 0x89, 0x8b, 0x8d})) {
    return with_operands(code, at, 0);
  }
  return std::nullopt;
}

}  // namespace tidemark::hooks

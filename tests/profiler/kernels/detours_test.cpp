#include "tidemark/detours.hpp"

#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/error.hpp"

#include "hooks/prologue.hpp"

// Each returns its argument plus one, and begins as a function of CUPTI or of the driver does.
extern "C" {
int begins_with_a_frame(int value);
int begins_with_a_global(int value);
int begins_with_a_jump(int value);
int begins_with_a_branch(int value);
}

asm(R"(
  .pushsection .rodata
detoured_global: .long 7
  .popsection
  .pushsection .text
begins_with_a_frame:
  push %rbp
  xor %edx, %edx
  mov %rsp, %rbp
  lea 1(%rdi), %eax
  pop %rbp
  ret
begins_with_a_global:
  cmpl $7, detoured_global(%rip)
  sete %al
  movzbl %al, %eax
  add %edi, %eax
  ret
begins_with_a_jump:
  .byte 0xe9
  .long 1f - . - 4
  .fill 8, 1, 0xcc
1:
  lea 1(%rdi), %eax
  ret
begins_with_a_branch:
  test %edi, %edi
  js 1b
  lea 1(%rdi), %eax
  ret
  .popsection
)");

namespace tidemark::hooks {
namespace {

int negated(int value) { return -value; }

TEST(Detours, AFunctionIsReplacedAndItsTrampolineStillWorks) {
  using Function = int (*)(int);
  const std::vector<Function> functions{begins_with_a_frame, begins_with_a_global, begins_with_a_jump};
  std::vector<Function> originals;
  Detours detours;
  for (const Function function : functions) {
    void* trampoline = detours.add("a function", reinterpret_cast<void*>(function), reinterpret_cast<void*>(negated));
    originals.push_back(reinterpret_cast<Function>(trampoline));
    EXPECT_EQ(function(5), 6);
  }
  detours.apply();
  for (const Function function : functions) EXPECT_EQ(function(5), -5);
  for (const Function original : originals) EXPECT_EQ(original(5), 6);
}

TEST(Detours, AFunctionThatCannotBeMovedIsLeftAlone) {
  Detours detours;
  EXPECT_THROW(detours.add("branches", reinterpret_cast<void*>(begins_with_a_branch), reinterpret_cast<void*>(negated)),
               SystemError);
  EXPECT_EQ(begins_with_a_branch(5), 6);
}

TEST(Detours, InstructionsHaveTheirLengths) {
  const std::vector<std::vector<std::uint8_t>> instructions{
      {0xf3, 0x0f, 0x1e, 0xfa},                       // endbr64
      {0x41, 0x57},                                   // push r15
      {0x66, 0x0f, 0xef, 0xc0},                       // pxor xmm0, xmm0
      {0xba, 0xd5, 0, 0, 0},                          // mov edx, 0xd5
      {0x48, 0xb8, 1, 2, 3, 4, 5, 6, 7, 8},           // movabs rax
      {0x48, 0x83, 0xec, 0x18},                       // sub rsp, 0x18
      {0x48, 0x81, 0xec, 0, 1, 0, 0},                 // sub rsp, 0x100
      {0x48, 0x89, 0x5c, 0x24, 0xf0},                 // mov [rsp - 0x10], rbx
      {0x48, 0x89, 0xbd, 0, 0xff, 0xff, 0xff},        // mov [rbp - 0x100], rdi
      {0x48, 0x8b, 0x04, 0x25, 0x28, 0, 0, 0},        // mov rax, [0x28]
      {0x81, 0x3d, 1, 2, 3, 4, 0, 0xba, 0x1c, 0x32},  // cmp dword [rip + 0x4030201], 0x321cba00
  };
  for (const std::vector<std::uint8_t>& code : instructions) {
    EXPECT_EQ(decode_prologue_instruction(code.data()).value_or(MovableInstruction{}).length, code.size());
  }
}

}  // namespace
}  // namespace tidemark::hooks

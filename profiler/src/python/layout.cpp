#include "python/layout.hpp"

#include <cstdint>
#include <string_view>

namespace tidemark::python {
namespace {

/// From 3.13, `_PyRuntime` starts with `_Py_DebugOffsets`, an array of words in which a build states its own layout.
/// These are the indices of the groups `interpreter_frame` and `code_object`, and of single members.
struct DebugOffsetIndices {
  std::size_t current_frame;
  std::size_t frame;
  std::size_t code;
  std::size_t co_code_adaptive;
  std::size_t object_size;
};

std::optional<Layout> stated_layout(int minor, const void* runtime, const DebugOffsetIndices& at) {
  constexpr std::string_view cookie = "xdebugpy";
  if (runtime == nullptr || std::string_view{static_cast<const char*>(runtime), cookie.size()} != cookie) return {};
  const auto word = [&](std::size_t index) { return field<std::uint64_t>(runtime, index * sizeof(std::uint64_t)); };
  if (word(1) >> 16U != 0x300U + static_cast<unsigned>(minor)) return {};
  return Layout{.object_header = word(at.object_size),
                .thread_frame = word(at.current_frame),
                .frame_caller = word(at.frame + 1),
                .frame_code = word(at.frame + 2),
                .frame_instruction = word(at.frame + 3),
                .frame_locals = word(at.frame + 4),
                .frame_owner = word(at.frame + 5),
                .code_file = word(at.code + 1),
                .code_name = word(at.code + 2),
                .code_size = word(at.co_code_adaptive)};
}

}  // namespace

std::optional<Layout> layout_of(int minor, const void* runtime) noexcept {
  switch (minor) {
    case 10:
      return Layout{.thread_frame = 24,
                    .frame_caller = 24,
                    .frame_code = 32,
                    .frame_instruction = 96,
                    .frame_locals = 352,
                    .code_file = 104,
                    .code_name = 112,
                    .code_size = 176};
    case 11:
      return Layout{.thread_frame = 56,
                    .c_frame_frame = 8,
                    .frame_caller = 48,
                    .frame_code = 32,
                    .frame_instruction = 56,
                    .frame_locals = 72,
                    .code_file = 112,
                    .code_name = 120,
                    .code_size = 184};
    case 12:
      return Layout{.thread_frame = 56,
                    .c_frame_frame = 0,
                    .frame_caller = 8,
                    .frame_code = 0,
                    .frame_instruction = 56,
                    .frame_locals = 72,
                    .frame_owner = 70,
                    .code_file = 112,
                    .code_name = 120,
                    .code_size = 192};
    case 13:
      return stated_layout(minor, runtime,
                           {.current_frame = 23, .frame = 28, .code = 34, .co_code_adaptive = 43, .object_size = 44});
    case 14:
      return stated_layout(minor, runtime,
                           {.current_frame = 26, .frame = 31, .code = 39, .co_code_adaptive = 48, .object_size = 50});
    default:
      return {};
  }
}

}  // namespace tidemark::python

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

// Part of tidemark::reading. Texts are still the program's own: pass them through `printable` before showing them.
namespace tidemark::recording {

/// An origin in words, without what varies between calls from one line. A text is cut at 1,024 bytes.
struct Site {
  std::string label;
  std::string scopes;  ///< "step/forward"
  std::string file;    ///< empty if it is not known
  std::uint32_t line = 0;
  std::string function;
  std::string source;  ///< the text of the line, if the recording has it

  auto operator<=>(const Site&) const = default;
};

/// The frames of an origin's Python stack, the innermost first. A stack that is deeper than `max_python_frames` loses
/// its outermost ones.
inline constexpr std::size_t max_python_frames = 512;
std::vector<const CallFrame*> python_stack(const HeapModel& model, OriginId origin);

/// The place of an origin that has only a native stack is `StackResolver::own_frame`, from the modules' files on this
/// machine. Thread-safe.
Site site_of(const HeapModel& model, OriginId origin);
/// "train.cpp:42", without the folders; with no file, the function, or else "unknown line".
std::string short_place(const Site& site);

}  // namespace tidemark::recording

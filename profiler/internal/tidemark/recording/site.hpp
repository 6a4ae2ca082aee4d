#pragma once

#include <cstdint>
#include <string>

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

  auto operator<=>(const Site&) const = default;
};

Site site_of(const HeapModel& model, OriginId origin);
/// "train.cpp:42", without the folders; "unknown line" if there is no file.
std::string short_place(const Site& site);

}  // namespace tidemark::recording

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"

namespace tidemark::events {

/// Reads lines of the program's source files, so that a recording shows them wherever it is opened.
class TIDEMARK_API SourceLines {
 public:
  /// Without its indentation and line ending. Empty unless `file` is a readable regular file that has the line.
  std::string_view line(std::string_view file, std::uint32_t number);

 private:
  void load(std::string_view file);

  // Consecutive frames mostly share a file, so the last one is kept.
  std::string file_;
  std::vector<std::string> lines_;
};

}  // namespace tidemark::events

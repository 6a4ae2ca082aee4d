#pragma once

#include <string>
#include <string_view>

#include <zstd.h>

namespace tidemark::test {

inline const std::string header = "Thread,Time,Action,Pointer,Size,Stream\n";

/// One zstd frame.
inline std::string compress(std::string_view text) {
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 1));
  return frame;
}

}  // namespace tidemark::test

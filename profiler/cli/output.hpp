#pragma once

#include <cerrno>
#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace tidemark::command {

/// Throws if anything written so far has been lost, as on a full disk.
inline void flush(std::FILE* file, std::string_view name) {
  if (std::fflush(file) == 0 && std::ferror(file) == 0) return;
  const int error = errno;
  throw std::system_error{error, std::generic_category(), std::string{"cannot write to "}.append(name)};
}

/// To standard output. fmt would first copy the text, which may be large.
inline void print_line(const std::string& text) {
  std::puts(text.c_str());
  flush(stdout, "standard output");
}

// In these two, the output "-" is standard output.

/// Throws InvalidInput if `output` is a recording or one of the inputs. Call it before any slow work.
void check_output(const std::string& output, std::span<const std::string> inputs);
/// Replaces a file whole or not at all. Throws InvalidInput if it cannot be made, and std::system_error if it cannot be
/// finished.
void write_output(const std::string& output, const std::function<void(std::FILE*)>& write);

}  // namespace tidemark::command

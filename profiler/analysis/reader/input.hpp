#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/system.hpp"

namespace tidemark::recording {

/// An open recording, or a connection to a program. Its errors give the cause but not the name.
class Input {
 public:
  /// How long a program may be silent before its stream has opened.
  static constexpr std::chrono::seconds timeout{5};

  explicit Input(std::string_view target);

  bool is_file() const noexcept { return file_size_.has_value(); }
  /// As it was when it was opened; 0 for a program.
  std::uint64_t size() const noexcept { return file_size_.value_or(0); }

  /// Waits for some bytes, and gives those that it has put in `buffer`: none at the end.
  std::string_view read(std::span<char> buffer) const;
  /// Throws if `read` would still have to wait after `timeout`.
  void await_answer() const;
  /// From a file, on any thread. Fewer if the file has shrunk or cannot be read.
  std::string read_at(std::uint64_t offset, std::size_t count) const;
  /// A few bytes, to a program if it is still there.
  void send(std::string_view bytes) const noexcept;
  /// Makes a blocked `read` from a program return. It may be called on any thread.
  void hang_up() const noexcept;

  /// Whether a program is listening on the socket. The program sees no connection.
  static bool is_listening(const std::filesystem::path& socket);

 private:
  struct Located;
  explicit Input(const Located& place);
  static Located locate(std::string_view target);

  events::Descriptor descriptor_;
  std::optional<std::uint64_t> file_size_;
};

}  // namespace tidemark::recording

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <zstd.h>

#include "tidemark/read_limit.hpp"

namespace tidemark::replay {

/// Reads a text file line by line, in constant memory, and through zstd if it is compressed. It never seeks, so the
/// file may be a pipe. Every failure is an InvalidInput that names the file.
class LineReader {
 public:
  static constexpr std::size_t max_line_bytes = 4096;

  explicit LineReader(const std::filesystem::path& path);

  /// The next line, without its LF, CRLF or CR and without a byte-order mark. It is valid until the next call.
  std::optional<std::string_view> next();

  /// The number of the line last asked for, from 1.
  std::uint32_t line_number() const noexcept { return line_number_; }

  /// Fails if that is more memory than the ReadLimit allows for the bytes read so far.
  void require_room(std::uint64_t memory) const;

  /// Throws "FILE:LINE: `cause`".
  [[noreturn]] void fail(std::string_view cause) const { fail_at(line_number_, cause); }
  [[noreturn]] void fail_at(std::uint32_t line, std::string_view cause) const;

 private:
  bool has_text();
  std::string_view read();
  std::string_view decompress();

  std::string name_;
  std::ifstream file_;
  std::vector<char> file_buffer_ = std::vector<char>(ZSTD_DStreamInSize());
  std::uint64_t file_bytes_ = 0;  ///< read so far
  ReadLimit limit_;

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd_{nullptr, ZSTD_freeDCtx};  ///< null for plain text
  ZSTD_inBuffer compressed_{};
  bool inside_frame_ = false;
  std::uint64_t expanded_bytes_ = 0;
  std::vector<char> text_buffer_ = std::vector<char>(ZSTD_DStreamOutSize());

  std::string_view text_;  ///< what is not yet in a line, in one of the two buffers
  std::string line_;
  std::uint32_t line_number_ = 0;
  bool after_carriage_return_ = false;
};

}  // namespace tidemark::replay

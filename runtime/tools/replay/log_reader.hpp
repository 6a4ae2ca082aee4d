#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/replay/line_reader.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {

/// A row, as it was logged.
struct LogRow {
  enum class Kind : std::uint8_t { allocate, free, failure };

  Kind kind{};
  std::uint64_t pointer = 0;  ///< 0 for a failure
  std::size_t bytes = 0;
  std::uint64_t stream = 0;
};

/// Reads the rows of an RMM allocation log. It knows how a row is spelled, and nothing of what came before it.
class LogReader {
 public:
  /// Reads up to and including the header.
  LogReader(const std::filesystem::path& path, ReadOptions options);

  /// Skips blank rows.
  std::optional<LogRow> next();

  const LineReader& lines() const noexcept { return lines_; }

 private:
  enum Column : std::uint8_t { action, pointer, size, stream };
  static constexpr std::array<std::string_view, 4> column_names{"Action", "Pointer", "Size", "Stream"};

  std::optional<std::string_view> next_line();
  bool take_header(std::string_view line, char separator);
  std::string_view cell(Column column) const;
  LogRow::Kind kind() const;
  std::uint64_t address(Column column) const;
  std::size_t bytes() const;

  LineReader lines_;
  ReadOptions options_;
  char separator_ = ',';
  std::size_t width_ = 0;  ///< of the header, in cells
  std::array<std::size_t, column_names.size()> positions_{};
  std::vector<std::string_view> cells_;  ///< of the current line
};

}  // namespace tidemark::replay

#include "tools/replay/log_reader.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::replay {
namespace {

/// How far down the header may be, below a title, comments or a spreadsheet's "sep=;".
constexpr int max_header_row = 16;
constexpr std::string_view usual_header = "Thread,Time,Action,Pointer,Size,Stream";

bool same_word(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string_view trim(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

/// Doubled quotes stay doubled, as no cell that is read may hold one.
std::string_view unquote(std::string_view cell) {
  cell = trim(cell);
  const bool quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
  return quoted ? trim(cell.substr(1, cell.size() - 2)) : cell;
}

/// Leaves out empty cells at the end, so a blank row has none. Returns false if a quote is left open.
bool split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= line.size(); ++i) {
    if (i == line.size() || (line[i] == separator && !quoted)) {
      cells.push_back(unquote(line.substr(start, i - start)));
      start = i + 1;
    } else if (line[i] == '"') {
      quoted = !quoted;
    }
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return !quoted;
}

std::errc parse_number(std::string_view digits, int base, std::uint64_t& value) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  return end == digits.end() ? error : std::errc::invalid_argument;
}

}  // namespace

LogReader::LogReader(const std::filesystem::path& path, ReadOptions options)
    : lines_{path}, options_{std::move(options)} {
  std::string first_row;
  std::uint32_t first_line = 1;
  for (int rows = 0; rows < max_header_row;) {
    const std::optional<std::string_view> line = next_line();
    if (!line) break;
    if (take_header(*line, ',') || take_header(*line, ';') || take_header(*line, '\t')) return;
    if (!trim(*line).empty() && rows++ == 0) {
      first_row = *line;
      first_line = lines_.line_number();
    }
  }
  const std::string found = first_row.empty() ? "the file is empty" : "found " + quote(first_row);
  lines_.fail_at(first_line, fmt::format("expected the header {}, but {}", usual_header, found));
}

std::optional<LogRow> LogReader::next() {
  while (const std::optional<std::string_view> line = next_line()) {
    if (!split(*line, separator_, cells_)) lines_.fail("a quote is not closed by the end of the line");
    if (cells_.empty()) continue;
    // A size written as 1,024 would otherwise be read as 1 byte on stream 024.
    if (cells_.size() > width_) {
      lines_.fail(fmt::format("the row has {} cells, but the header has {}", cells_.size(), width_));
    }

    LogRow row{.kind = kind()};
    if (row.kind != LogRow::Kind::failure) row.pointer = address(pointer);
    row.bytes = bytes();
    row.stream = address(stream);
    return row;
  }
  return std::nullopt;
}

std::optional<std::string_view> LogReader::next_line() {
  const std::optional<std::string_view> line = lines_.next();
  const std::uint32_t number = lines_.line_number();
  if (line && number > options_.max_lines) {
    lines_.fail(fmt::format("the trace is longer than the limit of {} lines", format_count(options_.max_lines)));
  }
  if (number % 65'536 == 0 && options_.on_progress) options_.on_progress(number);
  return line;
}

/// A line that names two of the columns is the header, and must name them all.
bool LogReader::take_header(std::string_view line, char separator) {
  split(line, separator, cells_);
  std::array<int, column_names.size()> counts{};
  for (std::size_t position = 0; position < cells_.size(); ++position) {
    for (const Column column : {action, pointer, size, stream}) {
      if (!same_word(cells_[position], column_names[column])) continue;
      positions_[column] = position;
      ++counts[column];
    }
  }
  if (std::ranges::count(counts, 0) > 2) return false;

  for (const Column column : {action, pointer, size, stream}) {
    if (counts[column] == 0) lines_.fail(fmt::format("the header has no {} column", column_names[column]));
    if (counts[column] > 1) lines_.fail(fmt::format("the header has more than one {} column", column_names[column]));
  }
  separator_ = separator;
  width_ = cells_.size();
  return true;
}

std::string_view LogReader::cell(Column column) const {
  const std::size_t position = positions_[column];
  if (position >= cells_.size() || cells_[position].empty()) {
    lines_.fail(fmt::format("the row has no {} (column {})", column_names[column], position + 1));
  }
  return cells_[position];
}

LogRow::Kind LogReader::kind() const {
  const std::string_view word = cell(action);
  if (same_word(word, "allocate")) return LogRow::Kind::allocate;
  if (same_word(word, "free") || same_word(word, "deallocate")) return LogRow::Kind::free;
  if (same_word(word, "allocate failure")) return LogRow::Kind::failure;
  lines_.fail(fmt::format("Action is {}, but must be allocate, free or allocate failure", quote(word)));
}

/// Versions of RMM differ: they write 0x7f00 or 7f00, and for null 0x0, 0 or (nil).
std::uint64_t LogReader::address(Column column) const {
  const std::string_view text = cell(column);
  if (same_word(text, "(nil)")) return 0;
  std::uint64_t value = 0;
  if (parse_number(text.substr(same_word(text.substr(0, 2), "0x") ? 2 : 0), 16, value) != std::errc{}) {
    lines_.fail(fmt::format("{} is {}, but must be a 64-bit hexadecimal number", column_names[column], quote(text)));
  }
  return value;
}

std::size_t LogReader::bytes() const {
  const std::string_view text = cell(size);
  // A data frame writes 4096.0. More zeros are refused, as 4.000 may mean four thousand.
  const std::string_view digits = text.substr(0, text.size() - (text.ends_with(".0") ? 2 : 0));
  std::uint64_t value = 0;
  const std::errc error = parse_number(digits, 10, value);
  if (error == std::errc{}) return value;

  std::string_view cause = "must be a whole number of bytes, in plain digits";
  if (error == std::errc::result_out_of_range) cause = "must fit in 64 bits";
  if (text.starts_with('-')) cause = "cannot be negative";
  lines_.fail(fmt::format("Size is {}, but {}", quote(text), cause));
}

}  // namespace tidemark::replay

#include "recorder/source_lines.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include "tidemark/units.hpp"

#include "base/text.hpp"

namespace tidemark::events {
namespace {

constexpr std::size_t max_source_file_bytes = 4_MiB;
constexpr std::size_t max_source_line_bytes = 256;

std::string_view without_blanks_around(std::string_view text) {
  constexpr std::string_view blanks = " \t\f";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace

void SourceLines::load(std::string_view file) {
  file_ = file;
  lines_.clear();
  // Only a regular file has a size, so a pipe that the program was read from is never opened.
  std::error_code error;
  if (std::filesystem::file_size(file_, error) > max_source_file_bytes || error) return;
  std::ifstream stream{file_, std::ios::binary};
  const std::string bytes{std::istreambuf_iterator{stream}, {}};

  // Lines are counted as Python counts them: after a byte-order mark, and with any of the three line endings.
  std::string_view rest = bytes;
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; rest.starts_with(mark)) rest.remove_prefix(mark.size());
  while (!rest.empty()) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines_.emplace_back(cut(without_blanks_around(rest.substr(0, end)), max_source_line_bytes));
    rest.remove_prefix(std::min(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1), rest.size()));
  }
}

std::string_view SourceLines::line(std::string_view file, std::uint32_t number) {
  if (file != file_) load(file);
  return number >= 1 && number <= lines_.size() ? std::string_view{lines_[number - 1]} : std::string_view{};
}

}  // namespace tidemark::events

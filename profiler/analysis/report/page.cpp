#include "analysis/report/page.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/units.hpp"

namespace tidemark::command {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t narrowest_text = 14;
/// So that one long label does not push the rest of every row out of sight.
constexpr std::size_t widest_text = 48;

/// Many characters take two columns. fmt knows which, and shows it by how much padding it adds.
std::size_t columns_of(std::string_view text) {
  const std::size_t field = 2 * text.size() + 1;
  return field - (fmt::formatted_size("{:<{}}", text, field) - text.size());
}

/// `text` is valid UTF-8.
std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) {
    std::size_t size = 1;
    while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
    characters.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return characters;
}

/// The size in bytes of the leading characters that fit in `width` columns.
template <class Iterator>
std::size_t bytes_that_fit(Iterator first, const Iterator& last, std::size_t width) {
  std::size_t bytes = 0;
  for (; first != last && columns_of(*first) <= width; ++first) {
    width -= columns_of(*first);
    bytes += first->size();
  }
  return bytes;
}

/// 0 for a column with nothing in it.
std::vector<std::size_t> natural_widths(const Table& table) {
  std::vector<std::size_t> widths(table.columns.size());
  for (std::size_t i = 0; i < widths.size(); ++i) {
    for (const Table::Row& row : table.rows) widths[i] = std::max(widths[i], columns_of(printable(row.cells[i])));
    if (widths[i] > 0) widths[i] = std::clamp(widths[i], table.columns[i].title.size(), widest_text);
  }
  return widths;
}

/// Narrows the widest text column, again and again.
void squeeze(const Table& table, std::vector<std::size_t>& widths, std::size_t room) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width == 0 ? 0 : column_gap + width;
  const auto text_width = [&](std::size_t i) { return table.columns[i].is_text ? widths[i] : 0; };
  for (; total > room; --total) {
    std::size_t widest = 0;
    for (std::size_t i = 1; i < widths.size(); ++i) widest = text_width(i) > text_width(widest) ? i : widest;
    if (text_width(widest) <= narrowest_text) return;
    --widths[widest];
  }
}

/// Columns that would not fit in `room` are left off.
std::string lay_out(const Table& table, const std::vector<std::size_t>& widths, const std::vector<std::string>& cells,
                    std::size_t room) {
  std::string text;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] == 0) continue;
    if (column_gap + widths[i] > room) break;
    room -= column_gap + widths[i];
    const std::string cell = shorten(cells[i], widths[i]);
    const std::string padding(widths[i] - columns_of(cell), ' ');
    text.append(column_gap, ' ').append(table.columns[i].is_text ? cell + padding : padding + cell);
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

bool shows_tones(std::FILE* file) {
  const char* const no_colour = std::getenv("NO_COLOR");  // NOLINT(concurrency-mt-unsafe): nothing here sets a variable
  return isatty(fileno(file)) == 1 && (no_colour == nullptr || *no_colour == '\0');
}

}  // namespace

std::string shorten(std::string_view text, std::size_t width) {
  std::string whole = printable(text);
  if (columns_of(whole) <= width) return whole;
  if (width == 0) return {};
  const std::vector<std::string_view> characters = characters_of(whole);
  const std::size_t head = bytes_that_fit(characters.begin(), characters.end(), width / 2);
  const std::size_t tail = bytes_that_fit(characters.rbegin(), characters.rend(), (width - 1) / 2);
  return whole.substr(0, head) + "…" + whole.substr(whole.size() - tail);
}

void Page::line(std::string_view text, Tone tone) {
  lines_.push_back({width_ ? shorten(text, *width_) : printable(text), tone});
}

void Page::field(std::string_view title, std::string_view text, Tone tone) {
  line(fmt::format("{:<11}{}", title, text), tone);
}

void Page::heading(std::string_view text, Tone tone) {
  if (!lines_.empty()) line("");
  line(text, tone);
}

void Page::table(const Table& table) {
  if (table.rows.empty()) return;
  const std::size_t room = width_.value_or(std::string::npos);
  std::vector<std::size_t> widths = natural_widths(table);
  squeeze(table, widths, room);

  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) titles.emplace_back(column.title);
  if (const std::string header = lay_out(table, widths, titles, room); !header.empty()) line(header, Tone::faint);
  for (const Table::Row& row : table.rows) {
    line(lay_out(table, widths, row.cells, room));
    for (const std::string& note : row.notes) line("      " + note, Tone::faint);
  }
}

std::vector<std::string> Page::lines(std::FILE* file) const {
  constexpr std::array codes{"", "1", "2", "1;33"};
  const bool toned = shows_tones(file);
  std::vector<std::string> shown;
  shown.reserve(lines_.size());
  for (const auto& [text, tone] : lines_) {
    const char* const code = codes[static_cast<std::size_t>(tone)];
    shown.push_back(toned && tone != Tone::plain ? fmt::format("\x1b[{}m{}\x1b[m", code, text) : text);
  }
  return shown;
}

void Page::print(std::FILE* file) const {
  for (const std::string& text : lines(file)) fmt::print(file, "{}\n", text);
}

}  // namespace tidemark::command

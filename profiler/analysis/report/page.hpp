#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text for a terminal. All that goes in is made printable here, so no text of a program's can move the cursor.
namespace tidemark::command {

/// At most `width` columns of printable text. What goes is the middle, as the end may be a line's number.
std::string shorten(std::string_view text, std::size_t width);

struct Table {
  struct Column {
    std::string_view title;
    bool is_text = false;  ///< set to the left and shortened at need, where a figure is set to the right
  };
  struct Row {
    std::vector<std::string> cells;
    std::vector<std::string> notes;  ///< lines to go under it
  };

  std::vector<Column> columns;  ///< one with nothing in it is left out
  std::vector<Row> rows;
};

class Page {
 public:
  enum class Tone : std::uint8_t { plain, strong, faint, warning };

  /// Given a width, no line is longer.
  explicit Page(std::optional<std::size_t> width = std::nullopt) : width_{width} {}

  void line(std::string_view text, Tone tone = Tone::plain);
  /// "Title      text"
  void field(std::string_view title, std::string_view text, Tone tone = Tone::plain);
  /// With a blank line above.
  void heading(std::string_view text, Tone tone = Tone::strong);
  /// Nothing, if it has no rows.
  void table(const Table& table);

  std::size_t height() const noexcept { return lines_.size(); }
  /// With escape codes for the tones if `file` is a terminal, unless NO_COLOR is set.
  std::vector<std::string> lines(std::FILE* file = stdout) const;
  void print(std::FILE* file = stdout) const;

 private:
  struct Line {
    std::string text;
    Tone tone{};
  };

  std::optional<std::size_t> width_;
  std::vector<Line> lines_;
};

}  // namespace tidemark::command

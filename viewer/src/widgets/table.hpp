#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compute/colour_role.hpp"
#include "compute/format.hpp"
#include "widgets/text.hpp"

namespace tidemark::viewer {

struct Column {
  const char* title = "";  ///< if the first has none, there is no header
  float weight = 1;        ///< its share of the width
  Align align = Align::left;
  const char* help = "";
};

struct Cell {
  std::string text;
  TextStyle style;
  std::optional<Colour> swatch;
  double bar = 0;     ///< a share, shown beside a figure
  std::string whole;  ///< for the tooltip and the clipboard, if the text is a short form
};

Cell place_cell(const SiteText& site);
/// The text of the site's line, or failing that its scopes.
Cell source_cell(const SiteText& site);
Cell source_or_label_cell(const SiteText& site);
Cell label_cell(const SiteText& site, const ColourKey& labels);
/// For a figure that does not apply to its row.
Cell dash_cell();

/// Rows in columns. It asks only for the rows that can be seen.
class Table {
 public:
  /// After any event but `none`, a row is selected. Each event implies the ones before it.
  enum class Event : std::uint8_t { none, moved, clicked, opened };
  using Rows = std::function<std::vector<Cell>(std::size_t row)>;

  /// `id` and `columns` outlive it. Given an order, it lets the user choose another.
  Table(const char* id, std::span<const Column> columns, std::optional<Order> order = {})
      : id_{id}, columns_{columns}, order_{order} {}

  /// With `keys`, it takes those that move, open, sort and copy.
  Event draw(const Box& box, std::size_t count, const Rows& rows, bool keys = true);
  /// What it needs so as not to scroll.
  float height_for(std::size_t count) const;
  /// Of one that was given an order.
  Order order() const { return order_.value_or(Order{}); }

  std::optional<std::size_t> selected;
  float row_points = 25;

 private:
  bool has_header() const { return *columns_.front().title != '\0'; }
  void sort_by(std::size_t column);
  void draw_header();
  Event draw_row(std::size_t row, const std::vector<Cell>& cells);
  Event take_keys(const Box& box, std::size_t count, const Rows& rows);

  const char* id_;
  std::span<const Column> columns_;
  std::optional<Order> order_;
};

}  // namespace tidemark::viewer

#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "tidemark/recording/report.hpp"

#include "analysis/report/page.hpp"
#include "cli/top/terminal.hpp"

namespace tidemark::command {

/// What `top` shows of one moment.
class TopFrame {
 public:
  /// Rates and changes are since `previous`, which may be null.
  TopFrame(recording::Report report, const TopFrame* previous);

  /// With as many rows of its tables as fit. `processes`, which may have no rows, goes under the title.
  Page screen(const Table& processes, Terminal::Size size) const;
  /// With the first few.
  Page plain_page(const Table& processes, std::optional<std::size_t> width) const;

 private:
  Page lay_out(const Table& processes, std::optional<std::size_t> width, std::size_t owner_rows,
               std::string_view hint) const;

  recording::Report report_;
  std::vector<recording::Owner> owners_;
  Table heap_table_;
  Table library_table_;
  Table finding_table_;
  Table owner_table_;
  Table cache_table_;
  Table call_table_;
};

}  // namespace tidemark::command

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tidemark/recording/findings.hpp"

#include "command/page.hpp"
#include "command/terminal.hpp"

namespace tidemark::command {

/// What `top` shows of one moment.
class TopFrame {
 public:
  /// Rates and changes are since `previous`, which may be null.
  TopFrame(std::shared_ptr<const recording::HeapModel> model, const TopFrame* previous);

  /// Given a size, its tables are cut to fit. `hint` goes at the end of the first line.
  Page page(std::optional<Terminal::Size> size, std::string_view hint) const;

 private:
  Page lay_out(std::optional<std::size_t> width, std::size_t owner_rows, std::string_view hint) const;

  std::shared_ptr<const recording::HeapModel> model_;
  std::vector<recording::Owner> owners_;
  Table heap_table_;
  Table fault_table_;
  Table owner_table_;
  Table cache_table_;
  Table call_table_;
};

}  // namespace tidemark::command

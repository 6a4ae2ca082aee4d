#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/source.hpp"

#include "compute/async_memo.hpp"
#include "widgets/table.hpp"

namespace tidemark::viewer {

/// `second` is unused. Passing the current second makes an AsyncMemo list the programs again.
std::vector<recording::Running> running_at(std::int64_t second);

/// The programs that can be attached to, and a place to name anything else.
class Picker {
 public:
  Picker();

  /// Returns what the user has chosen to open.
  std::optional<std::string> draw(Worker& worker, Box box, double now);

  std::string problem;  ///< why the last choice could not be opened

 private:
  std::optional<std::string> draw_programs(Worker& worker, const Box& box, double now);

  AsyncMemo<running_at> running_;
  Table table_;
  std::string typed_;
};

}  // namespace tidemark::viewer

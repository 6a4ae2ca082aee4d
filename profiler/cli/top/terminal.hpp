#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>

#include <termios.h>

#include "analysis/report/page.hpp"

namespace tidemark::command {

/// Takes over the terminal at standard output, and gives it back as it was: when destroyed, and while the process is
/// stopped by Ctrl-Z. It handles signals, so there is only one at a time.
class Terminal {
 public:
  struct Size {
    std::size_t columns = 0;
    std::size_t rows = 0;
  };
  enum class Wake : std::uint8_t {
    time_is_up,
    redraw,    ///< it has been resized, or given back and taken again
    next,      ///< n, or Tab
    previous,  ///< N
    quit,      ///< q, Ctrl-C, or a request to terminate
  };

  /// Whether standard output is a terminal that can move its cursor.
  static bool is_present();
  static Size size();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  /// Replaces what is shown, with as much of the page as there are rows for.
  static void draw(const Page& page);
  Wake wait_until(std::chrono::steady_clock::time_point deadline);

 private:
  void take();
  void give_back() noexcept;
  Wake answer_signal();

  std::array<int, 2> signals_{-1, -1};  ///< a pipe, which the handler writes to
  std::optional<termios> keyboard_;     ///< as it was, if standard input is a terminal
};

}  // namespace tidemark::command

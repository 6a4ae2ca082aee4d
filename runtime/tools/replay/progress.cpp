#include "tools/replay/progress.hpp"

#include <iostream>

#include <unistd.h>

namespace tidemark::replay {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view erase_line = "\r\x1b[K";

}  // namespace

Progress::Progress() : terminal_{isatty(STDERR_FILENO) == 1}, due_{Clock::now() + 1s} {}

Progress::~Progress() {
  if (drawn_) std::cerr << erase_line;
}

void Progress::show(std::string_view status) {
  if (terminal_) {
    std::cerr << erase_line << status;
    drawn_ = true;
  } else {
    std::cerr << status << '\n';
  }
  due_ = Clock::now() + (terminal_ ? 100ms : 5s);
}

}  // namespace tidemark::replay

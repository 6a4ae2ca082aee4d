#include "cli/top/terminal.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/output.hpp"

namespace tidemark::command {
namespace {

// The alternate screen, with no cursor and no wrapping; and back.
constexpr const char* enter_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* leave_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array handled_signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};

std::atomic<int> signal_pipe = -1;

/// It may run on any thread.
void forward_signal(int number) {
  const int error = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(signal_pipe, &byte, 1);
  errno = error;
}

void handle_signals(void (*handler)(int)) {
  for (const int number : handled_signals) std::signal(number, handler);
}

/// One at a time, so that none is lost. A keyboard that has gone counts as q.
std::optional<Terminal::Wake> read_key() {
  char key = 0;
  if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q') return Terminal::Wake::quit;
  if (key == 'n' || key == '\t') return Terminal::Wake::next;
  return key == 'N' ? std::optional{Terminal::Wake::previous} : std::nullopt;
}

}  // namespace

bool Terminal::is_present() {
  const char* const kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing here sets a variable
  return isatty(STDOUT_FILENO) == 1 && (kind == nullptr || std::string_view{kind} != "dumb");
}

Terminal::Size Terminal::size() {
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0) return {80, 24};
  return {window.ws_col, window.ws_row};
}

Terminal::Terminal() {
  if (pipe2(signals_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot make a pipe"};
  }
  signal_pipe = signals_[1];
  handle_signals(forward_signal);
  take();
}

Terminal::~Terminal() {
  give_back();
  handle_signals(SIG_DFL);
  signal_pipe = -1;
  for (const int end : signals_) close(end);
}

void Terminal::take() {
  if (termios settings{}; tcgetattr(STDIN_FILENO, &settings) == 0) {
    keyboard_ = settings;
    settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  }
  std::fputs(enter_screen, stdout);
}

void Terminal::give_back() noexcept {
  std::fputs(leave_screen, stdout);
  std::fflush(stdout);
  if (keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &*keyboard_);
  keyboard_.reset();
}

void Terminal::draw(const Page& page) {
  std::vector<std::string> lines = page.lines();
  lines.resize(size().rows);
  // Each row is erased and written in one go. Erasing the whole screen first would flicker.
  std::string frame;
  for (std::size_t row = 0; row < lines.size(); ++row) frame += fmt::format("\x1b[{}H\x1b[K{}", row + 1, lines[row]);
  fmt::print("{}", frame);
  flush(stdout, "the terminal");
}

Terminal::Wake Terminal::answer_signal() {
  char number = 0;
  if (read(signals_[0], &number, 1) != 1 || number == SIGWINCH) return Wake::redraw;
  if (number != SIGTSTP) return Wake::quit;
  give_back();
  std::raise(SIGSTOP);
  take();
  return Wake::redraw;
}

Terminal::Wake Terminal::wait_until(std::chrono::steady_clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    std::array<pollfd, 2> watched{{{signals_[0], POLLIN, 0}, {keyboard_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    const int ready = poll(watched.data(), watched.size(), std::max(static_cast<int>(left.count()), 0));
    if (ready == 0) return Wake::time_is_up;
    if (ready < 0 && errno != EINTR) throw std::system_error{errno, std::generic_category(), "cannot wait for a key"};
    if (watched[0].revents != 0) return answer_signal();
    if (const std::optional<Wake> asked = watched[1].revents != 0 ? read_key() : std::nullopt) return *asked;
  }
}

}  // namespace tidemark::command

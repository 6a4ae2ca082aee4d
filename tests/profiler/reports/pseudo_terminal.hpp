#pragma once

#include <array>
#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <poll.h>
#include <pty.h>
#include <unistd.h>

namespace tidemark::test {

/// The user's end of a terminal, at whose other end a program can run.
class PseudoTerminal {
 public:
  PseudoTerminal(unsigned short columns, unsigned short rows) {
    const winsize size{.ws_row = rows, .ws_col = columns};
    if (openpty(&user_, &program_, path_.data(), nullptr, &size) != 0) {
      throw std::system_error{errno, std::generic_category(), "openpty"};
    }
  }
  PseudoTerminal(const PseudoTerminal&) = delete;
  PseudoTerminal& operator=(const PseudoTerminal&) = delete;
  ~PseudoTerminal() {
    close(user_);
    close(program_);
  }

  std::string path() const { return path_.data(); }
  bool type(char key) const { return write(user_, &key, 1) == 1; }

  tcflag_t modes() const {
    termios settings{};
    tcgetattr(program_, &settings);
    return settings.c_lflag;
  }

  /// What comes before `text`, which is consumed too. Throws if nothing is written for a minute.
  std::string read_until(std::string_view text) {
    while (unread_.find(text) == std::string::npos) {
      pollfd watched{user_, POLLIN, 0};
      std::array<char, 4096> bytes{};
      const ssize_t count = poll(&watched, 1, 60'000) == 1 ? read(user_, bytes.data(), bytes.size()) : 0;
      if (count <= 0) throw std::runtime_error{"the terminal shows only: " + unread_};
      unread_.append(bytes.data(), static_cast<std::size_t>(count));
    }
    std::string before = unread_.substr(0, unread_.find(text));
    unread_.erase(0, before.size() + text.size());
    return before;
  }

 private:
  int user_ = -1;
  int program_ = -1;
  std::array<char, 64> path_{};
  std::string unread_;
};

}  // namespace tidemark::test

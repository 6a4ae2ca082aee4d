#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace tidemark::test {

/// The first misuses that a simulator saw. Later ones mostly follow from those, and are dropped.
class Violations {
 public:
  template <class... Arguments>
  // NOLINTNEXTLINE(bugprone-exception-escape): the format is checked when it is compiled
  void add(fmt::format_string<Arguments...> sentence, Arguments&&... arguments) noexcept {
    if (sentences_.size() < most) sentences_.push_back(fmt::format(sentence, std::forward<Arguments>(arguments)...));
  }

  const std::vector<std::string>& sentences() const { return sentences_; }
  std::vector<std::string> take() { return std::exchange(sentences_, {}); }

 private:
  static constexpr std::size_t most = 100;
  std::vector<std::string> sentences_;
};

/// Adds "3 pages are still held" to `leaks`, unless there are none.
inline void note_leak(std::vector<std::string>& leaks, std::size_t count, const char* noun) {
  if (count != 0) leaks.push_back(fmt::format("{} {}{} still held", count, noun, count == 1 ? " is" : "s are"));
}

}  // namespace tidemark::test

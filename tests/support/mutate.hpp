#pragma once

#include <array>
#include <cstddef>
#include <random>
#include <string>

namespace tidemark::test {

/// One small random edit. The bytes must not be empty, and never become so.
inline void mutate(std::string& bytes, std::mt19937& random) {
  constexpr std::array edges{'\x00', '\x01', '\x7F', '\x80', '\xFF'};
  const std::size_t at = random() % bytes.size();
  const std::size_t length = 1 + (random() % 8);
  switch (random() % 8) {
    case 0:
      bytes.erase(at + 1, length);
      break;
    case 1:
      bytes.insert(at, bytes.substr(random() % bytes.size(), length));
      break;
    case 2:
      bytes.replace(at, length, length, edges[random() % edges.size()]);
      break;
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8));
  }
}

}  // namespace tidemark::test

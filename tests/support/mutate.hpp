#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "support/process.hpp"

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

/// Gives a fuzz target `rounds` copies of a file, with one to three edits each. They are the same in every run.
inline void fuzz(int (*target)(const std::uint8_t*, std::size_t), const std::filesystem::path& sample,
                 std::size_t rounds) {
  const std::string original = read_file(sample);
  std::mt19937 random{1};
  for (std::size_t round = 0; round < rounds; ++round) {
    std::string bytes = original;
    for (std::size_t edit = 0; edit <= round % 3; ++edit) mutate(bytes, random);
    ASSERT_NO_THROW(target(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()))
        << sample << ", round " << round;
  }
}

}  // namespace tidemark::test

#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/process.hpp"

namespace tidemark::test {

/// The command that a user would type.
inline std::vector<std::string> replay_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {prefix() / "bin/tidemark", "replay"});
  return arguments;
}

inline Outcome replay(std::vector<std::string> arguments) { return run(replay_command(std::move(arguments))); }

/// Expects success.
inline nlohmann::json replay_json(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Outcome outcome = replay(std::move(arguments));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

/// The sum of a metric's samples over all their labels.
inline double total(const std::string& metrics, const std::string& name) {
  const std::string start = '\n' + name + '{';
  double sum = 0;
  for (std::size_t at = metrics.find(start); at != std::string::npos; at = metrics.find(start, at + 1)) {
    sum += std::stod(metrics.substr(metrics.find("} ", at) + 2));
  }
  return sum;
}

}  // namespace tidemark::test

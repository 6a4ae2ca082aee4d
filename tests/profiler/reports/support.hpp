#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tidemark/units.hpp"

#include "profiler/recording/script.hpp"
#include "support/process.hpp"

namespace tidemark::test {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

/// Quotes, line ends, format and ImGui markers, a terminal's escape codes, non-Latin text and invalid UTF-8.
inline const std::string hostile_label = "=\"a\",\n%s{}##\x1b[2J\xc2\x9b 重み\xff";
inline const std::string hostile_label_shown = R"(="a",\n%s{}##\x1b[2J\x9b 重み\xff)";

inline std::string program() { return prefix() / "bin/tidemark"; }

inline Outcome command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program());
  return run(std::move(arguments));
}

/// Expects success.
inline std::string output_of(std::vector<std::string> arguments) {
  const Outcome outcome = command(std::move(arguments));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

inline Json json_of(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  return Json::parse(output_of(std::move(arguments)));
}

inline void expect_refusal(std::vector<std::string> arguments, const std::string& cause) {
  const Outcome outcome = command(std::move(arguments));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

/// With each run of spaces as one, so that a table's row can be matched whatever its columns' widths.
inline std::string squeezed(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter != ' ' || !result.ends_with(' ')) result += letter;
  }
  return result;
}

/// A recording that the test writes event by event, with one heap on cuda:0.
class Scripted : public testing::Test {
 protected:
  std::string path_of(const std::string& name) const { return folder.path() / name; }
  /// As it is so far, which is cut short unless the script has ended.
  std::string saved() { return script.write(path_of("run.tidemark")); }
  std::string ended() {
    script.end();
    return saved();
  }
  std::uint64_t allocate(std::size_t bytes, const std::string& label, std::uint32_t line) {
    return script.allocate(heap, bytes, script.origin(label, "src/train.cpp", line));
  }
  /// Ends the script, and spoils a chunk in its middle that a checkpoint makes up for.
  std::string damaged() {
    script.flush();
    script.free(allocate(1_KiB, "lost", 1));
    const std::size_t inside = script.bytes().size() - 5;
    script.checkpoint();
    script.end();
    std::string bytes = script.bytes();
    bytes[inside] ^= 0x55;
    return folder.write("damaged.tidemark", bytes);
  }

  TemporaryFolder folder;
  Script script;
  recording::HeapId heap = script.heap();
};

}  // namespace tidemark::test

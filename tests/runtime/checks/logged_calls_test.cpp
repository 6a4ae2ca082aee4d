// What the runtime's calls tell the call log.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tidemark/devices.hpp"
#include "tidemark/runtime.hpp"

#include "runtime/checks/logged.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using nlohmann::json;

TEST(LoggedCalls, HaveTheirDeviceArgumentsAndResultFromOpenToClose) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "calls.jsonl";
  const ScopedVariable variable{"TIDEMARK_CALL_LOG", path.c_str()};
  std::string address;
  {
    Runtime runtime{make_host_device(64_MiB, 2), {}};
    const Stream stream = runtime.make_stream("compute");
    address = fmt::format("{}", runtime.allocate(1000, stream, "scratch").data());
    EXPECT_THROW(std::ignore = runtime.allocate(1_GiB, stream), OutOfMemory);
    std::ignore = runtime.buffer<float>(10, "x").view(2, 3).overwrite(stream);
  }

  std::vector<json> lines = read_log(path);
  for (const json& line : lines) EXPECT_EQ(line["device"], "host:2") << line;
  std::erase_if(lines, [](const json& line) { return line["depth"] != 0; });
  json calls;
  for (const json& line : lines) calls.push_back(line["call"]);
  ASSERT_EQ(calls, R"(["open_runtime", "make_stream", "allocate", "free", "allocate", "make_buffer", "overwrite",
                       "release_stream", "close_runtime"])"_json);

  EXPECT_EQ(lines[2]["arguments"],
            R"({"stream": "compute", "bytes": 1000, "label": "scratch", "kind": "device", "alignment": 512})"_json);
  EXPECT_EQ(lines[2]["result"], address);
  EXPECT_EQ(lines[3]["arguments"]["block"], address);
  EXPECT_EQ(lines[4]["arguments"]["bytes"], 1_GiB);
  EXPECT_EQ(lines[4]["failed"], true);
  const json access{{"buffer", lines[5]["result"]}, {"label", "x"}, {"offset", 2}, {"size", 3}, {"stream", "compute"}};
  EXPECT_EQ(lines[6]["arguments"], access);
}

}  // namespace
}  // namespace tidemark::test

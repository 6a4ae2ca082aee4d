#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/call.hpp"
#include "tidemark/call_stats.hpp"
#include "tidemark/error.hpp"
#include "tidemark/profiler.hpp"

#include "runtime/checks/logged.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

void call(std::string_view name) { const CallScope scope{Call{name}}; }

std::vector<std::string> calls_in(const std::string& path) {
  std::vector<std::string> names;
  for (const json& line : read_log(path)) names.push_back(line["call"]);
  return names;
}

double seconds_now() {
  return std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count();
}

class CallLogging : public testing::Test {
 protected:
  TemporaryFolder folder;
  std::string path = folder.path() / "calls.jsonl";
  std::string other_path = folder.path() / "other.jsonl";
};

TEST_F(CallLogging, ALineSaysWhatHappened) {
  const Profiler profiler{{.call_log = path}};
  const double before = seconds_now();
  {
    const CallScope scope{Call{"load"}};
    scope.describe([](CallLine& line) {
      line.device("host:3").argument("bytes", 1ULL << 63).argument("step", -2).argument("rate", 0.5F);
      line.argument("from", reinterpret_cast<char*>(0x1200)).argument("kind", CallKind::driver).argument("file", "a");
    });
    EXPECT_TRUE(scope.result(true));
  }
  const json line = read_log(path).at(0);
  EXPECT_THAT(line["time"].get<double>(), AllOf(testing::Ge(before - 1e-5), testing::Le(seconds_now())));
  EXPECT_EQ(line["process"], getpid());
  EXPECT_EQ(line["thread"], getpid());
  EXPECT_EQ(line["device"], "host:3");
  EXPECT_EQ(line["call"], "load");
  EXPECT_EQ(
      line["arguments"],
      R"({"bytes": 9223372036854775808, "step": -2, "rate": 0.5, "from": "0x1200", "kind": 2, "file": "a"})"_json);
  EXPECT_EQ(line["result"], true);
  EXPECT_EQ(line["failed"], false);
  EXPECT_FALSE(line.contains("stack"));
}

TEST_F(CallLogging, AgreesWithTheMetrics) {
  const Profiler profiler{{.call_log = path}};
  const Call tried{"tried"};
  call("tried");
  CallScope{tried}.fail();
  const auto throwing = [&] {
    const CallScope scope{tried};
    throw std::runtime_error{"no"};
  };
  EXPECT_THROW(throwing(), std::runtime_error);

  double nanoseconds = 0;
  std::vector<bool> failed;
  for (const json& line : read_log(path)) {
    nanoseconds += line["nanoseconds"].get<double>();
    failed.push_back(line["failed"]);
  }
  const std::vector<CallStats> all = call_stats();
  const CallStats& stats = *std::ranges::find(all, "tried", &CallStats::name);
  EXPECT_THAT(failed, ElementsAre(false, true, true));
  EXPECT_EQ(stats.errors, 2U);
  EXPECT_NEAR(stats.total.count() * 1e9, nanoseconds, 0.01);
}

TEST_F(CallLogging, AnUntimedCallHasNoDuration) {
  const Profiler profiler{{.timing = false, .call_log = path}};
  call("untimed");
  const Profiler restore{{.timing = true}};
  EXPECT_TRUE(read_log(path).at(0)["nanoseconds"].is_null());
}

TEST_F(CallLogging, ANestedCallComesFirstAndHasTheOuterOnesDevice) {
  const Profiler profiler{{.call_log = path}};
  {
    const CallScope scope{Call{"outer"}};
    scope.describe([](CallLine& line) { line.device("host:1"); });
    call("inner");
  }
  call("next");
  json seen;
  for (const json& line : read_log(path)) seen.push_back({line["call"], line["depth"], line["device"]});
  EXPECT_EQ(seen, R"([["inner", 1, "host:1"], ["outer", 0, "host:1"], ["next", 0, null]])"_json);
}

TEST_F(CallLogging, TextStaysText) {
  const Profiler profiler{{.call_log = path}};
  const std::string text = std::string{"\"},\n{\\ {} é"} + '\0';
  CallScope{Call{"a \"b\""}}.describe([&](CallLine& line) { line.argument(text, text).result("\xff"); });
  const std::vector<json> lines = read_log(path);
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_EQ(lines[0]["call"], "a \"b\"");
  EXPECT_EQ(lines[0]["arguments"][text], text);
  EXPECT_EQ(lines[0]["result"], "\uFFFD");
}

TEST_F(CallLogging, LastsAsLongAsItsProfilerAndAppends) {
  auto profiler = std::make_unique<Profiler>(ProfilerOptions{.call_log = path});
  {
    const CallScope scope{Call{"begun"}};
    profiler.reset();
    CallScope{Call{"unlogged"}}.describe([](CallLine& /*line*/) { ADD_FAILURE() << "described with no log"; });
  }
  const Profiler again{{.call_log = path}};
  call("again");
  EXPECT_THAT(calls_in(path), ElementsAre("begun", "again"));
}

TEST_F(CallLogging, CodeOutranksTheVariable) {
  const ScopedVariable variable{"TIDEMARK_CALL_LOG", other_path.c_str()};
  auto in_code = std::make_unique<Profiler>(ProfilerOptions{.call_log = path});
  const Profiler by_variable;
  call("first");
  in_code.reset();
  call("second");
  EXPECT_THAT(calls_in(path), ElementsAre("first"));
  EXPECT_THAT(calls_in(other_path), ElementsAre("second"));
}

TEST_F(CallLogging, TheStackStartsAtTheCaller) {
  const ScopedVariable variable{"TIDEMARK_CALL_STACKS", "on"};
  const Profiler profiler{{.call_log = path}};
  call("traced");
  const json stack = read_log(path).at(0)["stack"];
  ASSERT_GT(stack.size(), 1U);
  EXPECT_THAT(stack[0].get<std::string>(), HasSubstr("call_log_test"));
}

TEST_F(CallLogging, ABadValueNamesItself) {
  const std::string missing = folder.path() / "missing" / "log";
  EXPECT_THAT([&] { Profiler({.call_log = missing}); }, ThrowsMessage<InvalidInput>(HasSubstr(missing)));
  const ScopedVariable log{"TIDEMARK_CALL_LOG", missing.c_str()};
  EXPECT_THAT([] { Profiler(); }, ThrowsMessage<InvalidInput>(HasSubstr("TIDEMARK_CALL_LOG: cannot open")));
  const ScopedVariable stacks{"TIDEMARK_CALL_STACKS", "deep"};
  EXPECT_THAT([] { Profiler(); }, ThrowsMessage<InvalidInput>(HasSubstr("TIDEMARK_CALL_STACKS: \"deep\"")));
}

TEST_F(CallLogging, ThreadsDoNotMixTheirLines) {
  const Profiler profiler{{.call_log = path}};
  {
    const auto work = [] {
      for (int i = 0; i < 200; ++i) call("busy");
    };
    const std::jthread first{work};
    const std::jthread second{work};
  }
  std::map<int, int> by_thread;
  for (const json& line : read_log(path)) ++by_thread[line["thread"]];
  EXPECT_THAT(by_thread, ElementsAre(testing::Pair(testing::_, 200), testing::Pair(testing::_, 200)));
}

TEST_F(CallLogging, AFullDiskGivesOneDiagnostic) {
  std::vector<std::string> messages;
  const DiagnosticHandler previous =
      set_diagnostic_handler([&](std::string_view text) { messages.emplace_back(text); });
  const Profiler profiler{{.call_log = "/dev/full"}};
  {
    const CallScope scope{Call{"outer"}};
    call("inner");
  }
  call("later");
  set_diagnostic_handler(previous);
  EXPECT_THAT(messages, ElementsAre("the call log \"/dev/full\" ends here: No space left on device"));
}

TEST_F(CallLogging, AForkedChildDropsItAndMayOpenItsOwn) {
  const Profiler profiler{{.call_log = path}};
  pid_t child = 0;
  {
    const CallScope scope{Call{"fork"}};
    child = fork();
  }
  if (child == 0) {
    call("dropped");
    const Profiler own{{.call_log = other_path}};
    call("child");
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(calls_in(path), ElementsAre("fork"));
  EXPECT_THAT(calls_in(other_path), ElementsAre("child"));
}

}  // namespace
}  // namespace tidemark::test

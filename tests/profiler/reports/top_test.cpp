#include <algorithm>
#include <csignal>
#include <filesystem>
#include <optional>
#include <thread>

#include <sys/stat.h>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "pseudo_terminal.hpp"
#include "support.hpp"

namespace tidemark::test {
namespace {

/// Gives up after a minute.
template <class Condition>
bool comes_true(const Condition& condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) std::this_thread::sleep_for(std::chrono::milliseconds{10});
  return condition();
}

/// The test's own process is the program that is watched.
class Top : public testing::Test {
 protected:
  /// Its standard output goes where `err_so_far` can see it.
  static Process piped_top(const std::string& target) {
    return Process{{"sh", "-c", R"(exec "$0" top "$1" --interval 0.05 >&2)", program(), target}};
  }
  static bool comes_to_show(const Process& top, const std::string& text) {
    return comes_true([&] { return squeezed(top.err_so_far()).find(text) != std::string::npos; });
  }

  /// It prints its process id on standard error.
  Process top_in(const PseudoTerminal& terminal) const {
    return Process{{"sh", "-c", R"(echo $$ >&2; TERM=xterm NO_COLOR=1 exec "$0" top "$1" <"$2" >"$2")", program(),
                    own_id, terminal.path()}};
  }

  /// Starts a second program, which waits for ever for its trace, and returns its socket.
  std::string start_other() {
    const std::string trace = folder.path() / "trace";
    EXPECT_EQ(mkfifo(trace.c_str(), 0600), 0);
    other.emplace(std::vector<std::string>{"sh", "-c", R"(echo $$ >&2; TIDEMARK_ATTACH=on exec "$0" "$@")", program(),
                                           "replay", trace, "--device", "host"});
    const auto socket = [&] { return folder.path() / (std::to_string(std::stoi(other->err_so_far())) + ".socket"); };
    EXPECT_TRUE(
        comes_true([&] { return !other->err_so_far().empty() && command({"top", socket(), "--once"}).status == 0; }));
    return socket();
  }

  const TemporaryFolder folder;
  const ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", folder.path().c_str()};
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "1GiB"};
  const std::string own_id = std::to_string(getpid());
  std::optional<Profiler> profiler{ProfilerOptions{.attach = true}};
  Runtime runtime{{.device = "host:0"}};
  const Stream stream = runtime.make_stream();
  const Allocation weights = runtime.allocate(8_MiB, stream, "weights");
  std::optional<Process> other;
};

TEST_F(Top, TakesTheOnlyProgramAndKeepsItsLabelsPlain) {
  const Allocation odd = runtime.allocate(1_MiB, stream, hostile_label);
  EXPECT_THROW((void)runtime.allocate(2_GiB, stream), OutOfMemory);
  const std::string frame = squeezed(output_of({"top", "--once"}));
  EXPECT_THAT(frame, HasSubstr("\n OOM "));
  EXPECT_THAT(frame, HasSubstr("process " + own_id));
  EXPECT_THAT(frame, HasSubstr("host:0 device 9.00 MiB"));
  EXPECT_THAT(frame, HasSubstr("8.00 MiB 1 top_test.cpp:"));
  EXPECT_THAT(frame, HasSubstr(hostile_label_shown));
  EXPECT_THAT(frame, Not(HasSubstr("\x1b")));
}

TEST_F(Top, AReportOfARunningProgramCallsNothingALeak) {
  EXPECT_THAT(output_of({"report", own_id}), HasSubstr("Live now: 8.00 MiB of device memory in 1 block"));
  const Json report = json_of({"report", own_id});
  EXPECT_EQ(report["running"], true);
  EXPECT_EQ(report["truncated"], false);
  EXPECT_EQ(command({"check", own_id, "--max-peak", "1GiB"}).status, 1);
}

TEST_F(Top, PrintsFramesUntilTheProgramEnds) {
  Process top = piped_top(own_id);
  ASSERT_TRUE(comes_to_show(top, "weights"));
  const Allocation more = runtime.allocate(2_MiB, stream, "more");
  EXPECT_TRUE(comes_to_show(top, "2.00 MiB +2.00 MiB 1 top_test.cpp:"));
  profiler.reset();
  const Outcome outcome = top.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(squeezed(outcome.err), testing::ContainsRegex("host:0 device 10.0 MiB 10.0 MiB 10.0 MiB 2 2 [1-9]"));
  EXPECT_THAT(outcome.err, testing::EndsWith("The program has ended.\n"));
}

TEST_F(Top, ListsSeveralProgramsAndSaysWhenOneIsKilled) {
  const std::string socket = start_other();
  expect_refusal({"top"}, "tidemark top " + own_id);

  Process top = piped_top(socket);
  ASSERT_TRUE(comes_to_show(top, "Nothing has been allocated yet"));
  other.reset();
  EXPECT_THAT(top.wait().err, HasSubstr("The program has gone"));
}

TEST_F(Top, RefusesWhatItCannotWatch) {
  expect_refusal({"top", Script{}.write(folder.path() / "run.tidemark")}, "is a recording");
  expect_refusal({"top", "--interval", "0"}, "--interval");
  expect_refusal({"top", "--interval", "nan"}, "--interval");
  profiler.reset();
  expect_refusal({"top"}, "TIDEMARK_ATTACH=on");
  expect_refusal({"top", own_id}, own_id);
}

TEST_F(Top, FitsTheTerminalAndLeavesItAsItWasAfterQ) {
  const Allocation odd = runtime.allocate(16_MiB, stream, std::string(200, 'x'));
  PseudoTerminal terminal{60, 16};
  const tcflag_t modes = terminal.modes();
  Process top = top_in(terminal);

  terminal.read_until("\x1b[1H\x1b[K");
  std::string frame;
  for (int row = 2; row <= 16; ++row) {
    const std::string line = terminal.read_until("\x1b[" + std::to_string(row) + "H\x1b[K");
    EXPECT_LE(std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; }), 60) << line;
    frame += line;
  }
  EXPECT_THAT(frame, HasSubstr("x…x"));
  EXPECT_NE(terminal.modes(), modes);

  ASSERT_TRUE(terminal.type('q'));
  EXPECT_THAT(terminal.read_until("\x1b[?7h\x1b[?25h\x1b[?1049l"), Not(HasSubstr("\x1b[17H")));
  EXPECT_EQ(top.wait().status, 0);
  EXPECT_EQ(terminal.modes(), modes);
}

TEST_F(Top, LeavesTheTerminalAsItWasAfterAnInterrupt) {
  PseudoTerminal terminal{80, 24};
  const tcflag_t modes = terminal.modes();
  Process top = top_in(terminal);
  terminal.read_until("weights");
  ASSERT_EQ(kill(std::stoi(top.err_so_far()), SIGINT), 0);
  terminal.read_until("\x1b[?1049l");
  EXPECT_EQ(top.wait().status, 0);
  EXPECT_EQ(terminal.modes(), modes);
}

}  // namespace
}  // namespace tidemark::test

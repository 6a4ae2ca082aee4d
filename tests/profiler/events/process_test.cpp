// Recordings of whole processes, however those end.

#include <algorithm>
#include <csignal>
#include <iterator>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "profiler/events/reader.hpp"

namespace tidemark::test {
namespace {

class RecordedProcess : public RecordingTest {
 protected:
  static std::vector<std::string> program(const char* mode) {
    return {prefix() / "libexec/tidemark/recorded_program", mode};
  }

  static Outcome run_with_children() {
    // To a forked child, what its parent's other threads hold looks leaked.
    const ScopedVariable no_leak_check{"ASAN_OPTIONS", "detect_leaks=0"};
    return run(program("children"));
  }

  const ScopedVariable record{"TIDEMARK_RECORD", path.c_str()};
};

TEST_F(RecordedProcess, TheVariableCoversEveryRuntimeAndStaticOwnersAreNoLeak) {
  const ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", (folder.path() / "sockets").c_str()};
  const ScopedVariable attach{"TIDEMARK_ATTACH", "1"};
  const Outcome outcome = run(program("exit"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path() / "sockets"));

  Reader reader{path};
  const recording::HeapModel& model = reader.read();
  EXPECT_TRUE(model.ended());
  ASSERT_EQ(model.heaps().size(), 2);
  EXPECT_EQ(model.heaps()[0].frees, 10);
  EXPECT_EQ(model.heaps()[1].frees, 3);
  EXPECT_EQ(model.heaps()[1].bytes.requested, 12'345);
}

TEST_F(RecordedProcess, EventsReachTheFileUnasked) {
  folder.write("run.tidemark", "");
  Reader reader{path};
  {
    const Process killed{program("wait")};
    reader.read_until([](const recording::HeapModel& model) { return figures_of(model).frees == 7; });
  }
  EXPECT_FALSE(reader.read().ended());
}

TEST_F(RecordedProcess, AnOomIsWrittenOutBeforeItIsThrown) {
  EXPECT_EQ(run(program("oom")).status, 128 + SIGKILL);
  Reader reader{path};
  const recording::HeapModel& model = reader.read();
  ASSERT_EQ(model.oom_events().size(), 1);
  const recording::Refused& refused = model.oom_events()[0].what;
  EXPECT_EQ(refused.bytes, 65_MiB);
  EXPECT_THAT(refused.explanation, testing::HasSubstr("too large"));
  EXPECT_TRUE(model.text(model.origin(refused.origin).file).ends_with("recorded_program.cpp"));
  const auto ooms = std::ranges::find(model.series(), "tidemark_ooms_total", &recording::Series::metric);
  ASSERT_NE(ooms, model.series().end());
  EXPECT_EQ(model.value(ooms->id), 1);
}

TEST_F(RecordedProcess, AFileThatCannotGrowCostsOneMessage) {
  const Outcome outcome = run(program("full"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::MatchesRegex("tidemark: the recording [^\n]* ends here: File too large\n"));
  EXPECT_NE(Reader{path}.read().process().id, 0);
}

TEST_F(RecordedProcess, ChildrenLeaveTheirParentsFileAlone) {
  const Outcome outcome = run_with_children();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::HasSubstr("with %p in the name"));
  Reader reader{path};
  const recording::HeapFigures figures = figures_of(reader.read());
  EXPECT_EQ(figures.allocations, 6);
  EXPECT_EQ(figures.frees, 6);
  EXPECT_EQ(figures.unmatched, 0);
}

TEST_F(RecordedProcess, WithItsIdInTheNameAChildHasAFileOfItsOwn) {
  const ScopedVariable each{"TIDEMARK_RECORD", (folder.path() / "%p").c_str()};
  EXPECT_EQ(run_with_children().status, 0);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{folder.path()}, {}), 2);
}

TEST_F(RecordedProcess, ReplaysFlagOutranksTheVariable) {
  const std::string flagged = folder.path() / "flagged.tidemark";
  const std::string trace = prefix() / "share/tidemark/traces/resnet50_train.csv.zst";
  EXPECT_EQ(run({prefix() / "bin/tidemark-replay", trace, "--device", "host", "--record", flagged}).status, 0);
  EXPECT_FALSE(std::filesystem::exists(path));
  Reader reader{flagged};
  EXPECT_TRUE(reader.read().ended());
  const recording::HeapFigures figures = figures_of(reader.read());
  EXPECT_EQ(figures.allocations + figures.frees, 16'327);
  EXPECT_EQ(figures.live_blocks, 3);  // the trace never frees them
}

}  // namespace
}  // namespace tidemark::test

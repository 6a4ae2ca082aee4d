#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

/// What nvtx_log.cpp writes while `command` runs.
std::string ranges_of(const std::vector<std::string>& command) {
  const TemporaryFolder folder;
  const auto log = folder.path() / "ranges";
  const ScopedVariable tool{"NVTX_INJECTION64_PATH", (prefix() / "libexec/tidemark/libnvtx_log.so").c_str()};
  const ScopedVariable file{"TIDEMARK_NVTX_LOG", log.c_str()};
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return read_file(log);
}

TEST(Nvtx, ScopesAreNestedRangesInOneDomain) {
  EXPECT_EQ(ranges_of({prefix() / "libexec/tidemark/profiler_probe"}),
            "push tidemark outer\n"
            "push tidemark inner\n"
            "pop tidemark\n"
            "pop tidemark\n"
            "push tidemark at_exit\n"
            "pop tidemark\n");
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(Nvtx, AReplayMarksEveryEvent) {
  const TemporaryFolder folder;
  const std::string ranges =
      ranges_of({prefix() / "bin/tidemark", "replay", folder.write("trace.csv", small_trace), "--device", "host"});
  EXPECT_EQ(occurrences(ranges, "push tidemark allocate\n"), 3);
  EXPECT_EQ(occurrences(ranges, "push tidemark free\n"), 3);
  EXPECT_EQ(occurrences(ranges, "push tidemark "), occurrences(ranges, "pop tidemark\n"));
}

}  // namespace
}  // namespace tidemark::test

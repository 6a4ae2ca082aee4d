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

}  // namespace
}  // namespace tidemark::test

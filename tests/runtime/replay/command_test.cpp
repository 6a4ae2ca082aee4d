#include <chrono>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

#include "logs.hpp"
#include "program.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class ReplayCommand : public testing::Test {
 protected:
  static void expect_bad_input(const std::vector<std::string>& arguments, const std::string& cause) {
    const Outcome outcome = replay(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
  }

  const ScopedVariable device{"TIDEMARK_DEVICE", "host"};
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "1GiB"};
  const TemporaryFolder folder;
  const std::string metrics = folder.path() / "metrics.txt";
  // Two streams, a free on the other one, an empty block, a failed allocation, and 48 MiB left live.
  const std::string log = header +
                          "1,t,allocate,0xa00,16777216,0x0\n"
                          "1,t,allocate,0xb00,1000,0x5\n"
                          "1,t,allocate,(nil),0,0x0\n"
                          "1,t,allocate failure,(nil),999999999999,0x0\n"
                          "1,t,allocate,0xc00,50331648,0x5\n"
                          "1,t,free,0xa00,16777216,0x5\n"
                          "1,t,free,(nil),0,0x0\n"
                          "1,t,free,0xb00,1000,0x5\n";
  const std::string trace = folder.write("log.csv", log);
};

TEST_F(ReplayCommand, SummaryIsForPeopleAndSaysThatTheHostIsNoGpu) {
  const Outcome outcome = replay({trace});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("7 events on 2 streams"), ContainsRegex("host:0.*not a GPU"), HasSubstr("64.0 MiB live"),
                    HasSubstr("per event"), HasSubstr("Cache hits"), HasSubstr("0 pages"), HasSubstr("use_on")));
}

TEST_F(ReplayCommand, JsonHasEveryField) {
  const nlohmann::json report = replay_json({trace, "--device", "host:1", "--limit", "0.5GB"});
  EXPECT_EQ(report.at("trace"), trace);
  EXPECT_EQ(report.at("device"), "host:1");
  EXPECT_EQ(report.at("events"), 7);
  EXPECT_EQ(report.at("streams"), 2);
  EXPECT_EQ(report.at("passes"), 1);
  EXPECT_EQ(report.at("limit_bytes"), 500'000'000);
  EXPECT_EQ(report.at("peak_live_bytes"), 64_MiB + 1000);
  EXPECT_GT(report.at("peak_reserved_bytes"), 64_MiB + 1000);
  EXPECT_EQ(report.at("remapped_pages"), 0);
  EXPECT_FALSE(report.at("caches").empty());
  EXPECT_GT(report.at("ns_per_event"), 0);
  EXPECT_GT(report.at("driver_calls"), 0);
}

TEST_F(ReplayCommand, SaysWhichRefusedRequestsWouldFitAndKeepsThemOutOfTheFigures) {
  const std::string file = folder.write("refused.csv", header +
                                                           "1,t,allocate,0xa,734003200,0\n"
                                                           "1,t,allocate failure,(nil),419430400,0\n"
                                                           "1,t,allocate failure,(nil),209715200,0x9\n"
                                                           "1,t,allocate failure,(nil),209715200,0\n");
  const nlohmann::json report = replay_json({file, "--metrics-file", metrics});
  EXPECT_EQ(report.at("refused_requests"), nlohmann::json::parse(R"([
      {"line": 3, "bytes": 419430400, "live_bytes": 734003200, "fits": false},
      {"line": 4, "bytes": 209715200, "live_bytes": 734003200, "fits": true},
      {"line": 5, "bytes": 209715200, "live_bytes": 734003200, "fits": true}])"));
  EXPECT_EQ(report.at("streams"), 1);
  EXPECT_LT(report.at("peak_reserved_bytes"), 800_MiB);
  EXPECT_EQ(total(read_file(metrics), "tidemark_allocations_total"), 1);
  EXPECT_THAT(replay({file, "--limit", "800MiB"}).out,
              AllOf(HasSubstr("3 requests in the log, of which 0 would fit"),
                    HasSubstr("line 4: 200 MiB with 700 MiB live would be refused here too")));
}

TEST_F(ReplayCommand, ALogMayHoldNothingButARefusedRequest) {
  const nlohmann::json report = replay_json({folder.write("only.csv", header + "1,t,allocate failure,(nil),512,0\n")});
  EXPECT_EQ(report.at("events"), 0);
  EXPECT_EQ(report.at("refused_requests").at(0).at("fits"), true);
}

TEST_F(ReplayCommand, ReadsFromAPipe) {
  const std::string compressed = folder.write("compressed", compress(log));
  const Outcome outcome =
      run({"sh", "-c", R"(cat "$1" | "$0" replay /dev/stdin)", prefix() / "bin/tidemark", compressed});
  EXPECT_THAT(outcome.out, HasSubstr("7 events")) << outcome.err;
}

TEST_F(ReplayCommand, FreesWhatIsLeftLiveBetweenPassesButNotBeforeTheMetricsAreWritten) {
  const nlohmann::json report = replay_json({trace, "--passes", "4", "--limit", "80MiB", "--metrics-file", metrics});
  EXPECT_EQ(report.at("events"), 7);
  EXPECT_EQ(total(read_file(metrics), "tidemark_allocations_total"), 4 * 3);
  EXPECT_EQ(total(read_file(metrics), "tidemark_frees_total"), (4 * 2) + 3);
}

TEST_F(ReplayCommand, OutOfMemoryNamesTheLineAndPassAndStillWritesTheMetrics) {
  const Outcome outcome = replay({trace, "--limit", "40MiB", "--passes", "2", "--metrics-file", metrics, "--json"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr(trace + ":6: in pass 1 of 2"), HasSubstr("48.0 MiB"), HasSubstr("40.0 MiB")));
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(total(read_file(metrics), "tidemark_ooms_total"), 1);
  EXPECT_EQ(total(read_file(metrics), "tidemark_frees_total"), 0);
}

TEST_F(ReplayCommand, TheLargestSizeIsOutOfMemory) {
  EXPECT_EQ(replay({folder.write("huge.csv", header + "1,t,allocate,0xa,18446744073709551615,0\n")}).status, 3);
}

TEST_F(ReplayCommand, ServesMetricsWithoutChangingTheResult) {
  const Outcome outcome = replay({trace, "--metrics", "0", "--json"});
  EXPECT_THAT(outcome.err, ContainsRegex("Serving metrics at http://127.0.0.1:[1-9][0-9]*/metrics"));
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("events"), 7);
}

TEST_F(ReplayCommand, BadTracesAreBadInput) {
  expect_bad_input({folder.write("bad.csv", log + "1,t,free,0xb00,1000,0x5\n")}, "bad.csv:10: free of 0xb00");
  expect_bad_input({folder.path() / "absent.csv"}, "absent.csv: cannot be read");
}

TEST_F(ReplayCommand, BadFlagsAreBadInput) {
  expect_bad_input({}, "TRACE");
  expect_bad_input({trace, "--fast"}, "--fast");
  expect_bad_input({trace, "--device", "tpu"}, "tpu");
  expect_bad_input({trace, "--device", "cuda:99"}, "cuda:99");
  expect_bad_input({trace, "--metrics", "99999"}, "99999");
  for (const char* limit : {"lots", "12G", "-1", ""}) expect_bad_input({trace, "--limit", limit}, "--limit");
  for (const char* passes : {"0", "-1", "1.5", "99999999999"})
    expect_bad_input({trace, "--passes", passes}, "--passes");
}

TEST_F(ReplayCommand, BadVariablesAreBadInput) {
  for (const char* name : {"TIDEMARK_LIMIT", "TIDEMARK_TIMING", "TIDEMARK_HOST_CAPACITY"}) {
    const ScopedVariable variable{name, "plenty"};
    expect_bad_input({trace}, name);
  }
}

TEST_F(ReplayCommand, ATakenPortIsBadInput) {
  const Profiler holder{{.metrics = "0"}};
  const std::string address = holder.metrics_address().value_or("");
  expect_bad_input({trace, "--metrics", address}, address);
}

TEST_F(ReplayCommand, TheMetricsFileIsCheckedBeforeTheRun) {
  // The limit is too small, so a run would end in status 3.
  expect_bad_input({trace, "--limit", "4MiB", "--metrics-file", folder.path() / "absent/metrics.txt"}, "No such file");
  expect_bad_input({trace, "--metrics-file", trace}, "it is the trace");
  expect_bad_input({trace, "--record", trace}, "it is the trace");
  expect_bad_input({trace, "--record", folder.write("notes.txt", "mine")}, "it exists, and is not a recording");
  const std::string pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::fstream reader{pipe, std::ios::in | std::ios::out};
  expect_bad_input({trace, "--record", pipe}, "it is not an ordinary file");

  const std::string recording = folder.path() / "run.tidemark";
  expect_bad_input({trace, "--record", recording, "--metrics-file", recording}, "it is the recording");
  ASSERT_EQ(replay({trace, "--record", recording}).status, 0);
  const std::string earlier = read_file(recording);
  expect_bad_input({"absent.csv", "--record", recording}, "absent.csv");
  expect_bad_input({trace, "--record", recording, "--limit", "lots"}, "--limit");
  EXPECT_EQ(read_file(recording), earlier);
  EXPECT_EQ(read_file(trace), log);
}

TEST_F(ReplayCommand, ARecordingIsSentToExport) {
  const std::string recording = folder.path() / "run.tidemark";
  ASSERT_EQ(replay({trace, "--record", recording}).status, 0);
  expect_bad_input({recording}, "tidemark export FILE -o trace.csv");
}

TEST_F(ReplayCommand, AFullDiskIsAFailure) {
  const Outcome outcome = replay({trace, "--metrics-file", "/dev/full"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
}

TEST_F(ReplayCommand, HelpIsASuccess) {
  const Outcome outcome = replay({"--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("--metrics-file"));
}

TEST_F(ReplayCommand, ALongRunShowsProgress) {
  const Process process{replay_command({trace, "--passes", "1000000000"})};
  while (process.err_so_far().find('\n') == std::string::npos)
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
  EXPECT_THAT(process.err_so_far(), testing::MatchesRegex("Replaying pass [0-9,]+ of 1,000,000,000: 7 of 7 events\n"));
}

}  // namespace
}  // namespace tidemark::test

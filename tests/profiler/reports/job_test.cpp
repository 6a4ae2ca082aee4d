// `tidemark report` over several recordings, and where --html may write.

#include "profiler/reports/support.hpp"

namespace tidemark::test {
namespace {

class JobReports : public testing::Test {
 protected:
  /// A rank with 100 MiB of weights and a batch, which may keep a log and leak that. They all have one process id, as
  /// in containers.
  void add_rank(std::uint64_t batch, std::uint64_t log = 0) {
    const auto rank = static_cast<std::uint32_t>(arguments.size() - 1);
    const std::string file = "/scratch/" + std::to_string(rank) + "/train.py";
    Script script;
    script.add(recording::Process{.id = 1, .command = "train", .rank = rank});
    const recording::HeapId heap = script.heap("cuda:" + std::to_string(rank % 8));
    const std::uint64_t weights = script.allocate(heap, 100_MiB, script.origin("", file, 3));
    if (log > 0) script.allocate(heap, log, script.origin("", "train.py", 9));
    script.free(script.allocate(heap, batch, script.origin("", file, 5)));
    script.free(weights);
    script.end();
    arguments.push_back(script.write(folder.path() / ("rank" + std::to_string(rank))));
  }

  TemporaryFolder folder;
  std::vector<std::string> arguments{"report"};
};

TEST_F(JobReports, NameTheRankThatStandsOutAndItsLine) {
  for (std::uint64_t rank = 0; rank < 40; ++rank) add_rank(rank == 33 ? 150_MiB : 100_MiB);
  const std::string text = squeezed(output_of(arguments));
  EXPECT_THAT(text, HasSubstr("rank 33 stands out: its peak of 250 MiB is 50.0 MiB (25%) above the median of the "
                              "others, with 50.0 MiB more at train.py:5\n"));
  EXPECT_THAT(text, HasSubstr("and 24 more"));
  EXPECT_THAT(text, HasSubstr("tidemark report " + arguments[34]));

  const Json json = json_of(arguments);
  EXPECT_EQ(json["outlier"]["excess_bytes"], 50_MiB);
  EXPECT_EQ(json["outlier"]["lines"].size(), 1);
  EXPECT_EQ(json["processes"].size(), 40);
  EXPECT_EQ(json["detail"]["process"]["rank"], 33);
}

TEST_F(JobReports, FindNoOutlierAmongScatteredPeaks) {
  for (std::uint64_t rank = 0; rank < 8; ++rank) add_rank(100_MiB + rank * 10_MiB);
  EXPECT_THAT(output_of(arguments),
              HasSubstr("none stands out: the peaks are from 200 MiB to 270 MiB, with a median of 235 MiB"));
  EXPECT_TRUE(json_of(arguments)["outlier"].is_null());
}

TEST_F(JobReports, SeeARankThatIsFarBelowAndPassOverAnIdleProcess) {
  for (const std::uint64_t batch : {100_MiB, 20_MiB, 101_MiB, 100_MiB}) add_rank(batch);
  Script idle;
  idle.end();
  arguments.push_back(idle.write(folder.path() / "launcher"));
  EXPECT_THAT(output_of(arguments), HasSubstr("rank 1 stands out: its peak of 120 MiB is 80.0 MiB (40%) below the "
                                              "median of the others, with 80.0 MiB less at train.py:5"));
}

TEST_F(JobReports, MergeFindingsOfAboutOneSize) {
  for (const std::uint64_t log : {10_MiB, 11_MiB, 14_MiB, 10_MiB}) add_rank(1_MiB, log);
  const Json findings = json_of(arguments)["findings"];
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0]["processes"], "rank 2");
  EXPECT_EQ(findings[1]["processes"], "rank 1 and 2 more");
  EXPECT_EQ(findings[1]["bytes"], 11_MiB);
}

TEST_F(JobReports, RefuseBadInputAndNeverReplaceAnInput) {
  add_rank(1_MiB);
  const std::string recording = arguments[1];
  const std::string snapshot = folder.write("rank0.pickle", "\x80\x02}.");
  expect_refusal({"report", recording, recording}, "is named twice");
  expect_refusal({"report", recording, folder.path() / "missing"}, "missing");
  expect_refusal({"report", "--html", recording, snapshot}, "recording");
  expect_refusal({"report", "--html", snapshot, recording}, "choose another output");
  expect_refusal({"report", "--html", folder.path() / "no/page.html", recording}, "cannot write");
  expect_refusal({"report", "--html", "", recording}, "cannot write");
  expect_refusal({"report", "--json", "--html", "-", recording}, "excludes");
  EXPECT_THAT(output_of({"report", "--html", "-", recording}), testing::StartsWith("<!doctype html>"));
}

}  // namespace
}  // namespace tidemark::test

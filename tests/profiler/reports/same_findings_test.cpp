// Every output shows the Report's findings, in the Report's order.

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tidemark/recording/report.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using Lines = std::vector<std::string>;

/// A program in which everything goes wrong. It leaks if it exits, and is only growing if it does not.
std::string troubled_program(bool exits) {
  Script script;
  const recording::HeapId heap = script.heap();
  const auto at_line = [&](std::uint32_t line) { return script.origin("tensor", "train.cpp", line); };
  script.add(recording::Dropped{5});
  script.add(recording::Freed{heap, 0x1000});
  script.reading("tidemark_spilled_bytes_total", {{"device", "cuda:0"}}, 3_MiB);
  script.reading("tidemark_ledger_stopped", {}, 1);
  script.reading("tidemark_kernel_records_dropped_total", {{"reason", "full"}}, 7);
  script.add(recording::Offloaded{heap, 16_MiB});
  script.add(recording::Moved{heap, recording::Moved::Kind::offload, at_line(8), at_line(9), 1, 16_MiB});
  script.bounce(at_line(10), 4, 8_MiB);
  script.add(recording::LocalityChecked{script.text("cuda:0"), at_line(11),
                                        script.text(recording::repeated_pageable_copy), false, 9, 1_GiB,
                                        std::chrono::seconds{1}});
  script.locality(at_line(12), "freed", false);
  for (int step = 0; step < 16; ++step) {
    script.wait(std::chrono::seconds{1});
    script.free(script.allocate(heap, 1_KiB, at_line(6)));
    for (std::uint32_t line = 1; line <= 5; ++line) script.allocate(heap, line * 1_MiB, at_line(line));
  }
  script.refuse(heap, 1_GiB, at_line(13), "no room");
  script.refuse(heap, 2_GiB, at_line(14), "no room");
  if (exits) script.end();
  return script.bytes();
}

/// The lines that begin with a kind's title, from the last `heading` to the next blank line.
Lines rows_under(const std::string& output, const std::string& heading) {
  const std::string text = squeezed(output);
  std::istringstream lines{text.substr(std::min(text.rfind(heading), text.size()))};
  Lines rows;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line.starts_with(' ')) line.erase(0, 1);
    const std::string first_word = line.substr(0, line.find(' '));
    if (std::ranges::count(recording::finding_kinds(), first_word, &recording::FindingKind::title) > 0) {
      rows.push_back(line);
    }
  }
  return rows;
}

/// The parameter is whether the program exits.
class SameFindings : public testing::TestWithParam<bool> {
 protected:
  void expect_rows(const Lines& rows) const {
    ASSERT_EQ(rows.size(), report.findings.size()) << testing::PrintToString(rows);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const recording::Finding& finding = report.findings[index];
      const std::string place = finding.site ? " " + short_place(*finding.site) : "";
      EXPECT_THAT(rows[index], testing::StartsWith(std::string{finding.kind->title} + " " + finding.what + place));
    }
  }

  const TemporaryFolder folder;
  const ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", folder.path().c_str()};
  const std::string stream = troubled_program(GetParam());
  const std::string file = folder.write("troubled.tidemark", stream);
  const recording::Report report = recording::Report::read(file);
};

TEST(SameFindingsRecordings, HaveEveryKindBetweenThem) {
  const TemporaryFolder folder;
  std::set<const recording::FindingKind*> seen;
  for (const bool exits : {true, false}) {
    const auto report = recording::Report::read(folder.write("troubled.tidemark", troubled_program(exits)).native());
    for (const recording::Finding& finding : report.findings) seen.insert(finding.kind);
  }
  for (const recording::FindingKind& kind : recording::finding_kinds()) {
    EXPECT_TRUE(seen.contains(&kind)) << "troubled_program lacks " << kind.id;
  }
}

TEST_P(SameFindings, InReportCheckAndDiff) {
  expect_rows(rows_under(output_of({"report", file}), "Look here first"));
  expect_rows(rows_under(command({"check", file, "--no-leaks"}).out, "Findings"));
  const std::string diff = output_of({"diff", file, file});
  expect_rows(rows_under(diff, "Findings in A"));
  expect_rows(rows_under(diff, "Findings in B"));
}

TEST_P(SameFindings, InJson) {
  const Json findings = json_of({"report", file})["findings"];
  ASSERT_EQ(findings.size(), report.findings.size());
  for (std::size_t index = 0; index < findings.size(); ++index) {
    EXPECT_EQ(findings[index]["kind"].get<std::string>(), report.findings[index].kind->id);
    EXPECT_EQ(findings[index]["what"], report.findings[index].what);
  }
  const Json diff = json_of({"diff", file, file});
  EXPECT_EQ(diff["a"]["findings"], findings);
  EXPECT_EQ(diff["b"]["findings"], findings);
}

TEST_P(SameFindings, InTheLastFrameOfTop) {
  // The test plays the program, and sends the recording over a socket.
  const std::string path = folder.path() / "program";
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  ASSERT_EQ(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  ASSERT_EQ(listen(listener, 1), 0);
  const timeval patience{.tv_sec = 60};
  ASSERT_EQ(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);

  Process top{{program(), "top", path}};
  const int connection = accept(listener, nullptr, nullptr);
  EXPECT_EQ(send(connection, stream.data(), stream.size(), MSG_NOSIGNAL), std::ssize(stream));
  close(connection);
  close(listener);
  expect_rows(rows_under(top.wait().out, " what line"));
}

TEST_P(SameFindings, InTheLaunchersSummary) {
  // While a real program waits for its input to end, its recording is swapped for the scripted one.
  const char* const swap = R"(cd "$1" && mkfifo started && { read _ <started; mv "$2" run.tidemark; } | "$0" >started)";
  const Outcome outcome = command({"run", "--record", folder.path() / "run.tidemark", "sh", "-c", swap,
                                   prefix() / "libexec/tidemark/holding_program", folder.path(), file});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_rows(rows_under(outcome.err, "Findings"));
}

TEST_P(SameFindings, InTheViewersOverview) {
  if (!std::filesystem::exists(prefix() / "bin/tidemark-view")) GTEST_SKIP() << "built without the viewer";
  expect_rows(rows_under(output_of({"view", file, "--text", "--size", "1440x1400"}), "Needs attention"));
}

INSTANTIATE_TEST_SUITE_P(Program, SameFindings, testing::Bool(),
                         [](const auto& exits) { return exits.param ? "Exits" : "IsCutShort"; });

}  // namespace
}  // namespace tidemark::test

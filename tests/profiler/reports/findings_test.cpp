#include <fmt/format.h>

#include "tidemark/recording/report.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Findings : public Scripted {
 protected:
  recording::OriginId at_line(std::uint32_t line) { return script.origin("", "train.cpp", line); }

  /// Each finding's kind and line, and how many are omitted after it.
  std::vector<std::string> found() {
    std::vector<std::string> list;
    for (const recording::Finding& finding : recording::Report::read(saved()).findings) {
      std::string& text = list.emplace_back(finding.kind->id);
      if (finding.site) text += fmt::format(":{}", finding.site->line);
      if (finding.omitted > 0) text += fmt::format(" +{}", finding.omitted);
    }
    return list;
  }
};

TEST_F(Findings, BeforeTheExitOnlyWhatKeepsComingIsOne) {
  for (int layer = 0; layer < 20; ++layer) allocate(1_MiB, "weights", 1);
  std::uint64_t activations = allocate(8_MiB, "activations", 2);
  for (int step = 0; step < 16; ++step) {
    script.wait(std::chrono::seconds{1});
    script.free(std::exchange(activations, allocate(8_MiB, "activations", 2)));
    allocate(128_KiB, "history", 3);
  }
  EXPECT_THAT(found(), ElementsAre("growth:3"));
  script.end();
  EXPECT_THAT(found(), ElementsAre("leak:1", "leak:2", "leak:3"));
}

TEST_F(Findings, AProgramThatIsLoadingIsNotGrowing) {
  for (int layer = 0; layer < 16; ++layer) {
    script.wait(std::chrono::seconds{1});
    allocate(1_MiB, "weights", 1);
  }
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Findings, RefusalsThatWereNotKeptAreCounted) {
  script.reading("tidemark_ooms_total", {{"device", "cuda:0"}}, 20);
  for (int retry = 0; retry < 20; ++retry) script.refuse(heap, 1_KiB, at_line(6), "no room");
  EXPECT_THAT(output_of({"report", saved()}), HasSubstr("4 refusals not on record"));
}

TEST_F(Findings, ALeakSaysItsKindOfMemoryUnlessItIsTheDevices) {
  script.allocate(script.heap("cuda:0", MemoryKind::pinned), 1_MiB, at_line(1));
  script.end();
  EXPECT_THAT(output_of({"report", saved()}), HasSubstr("1.00 MiB pinned never freed"));
}

TEST_F(Findings, AreRankedByCostAndNoKindCrowdsOutAnother) {
  script.add(recording::Dropped{5});
  script.bounce(at_line(7), 4, 1_GiB);
  for (std::uint32_t line = 1; line <= 5; ++line) allocate(line * 1_MiB, "history", line);
  script.locality(at_line(8), "pageable", false);
  script.locality(at_line(9), "freed", false, 2);
  for (int retry = 0; retry < 3; ++retry) script.refuse(heap, 1_KiB, at_line(6), "no room");
  script.end();
  EXPECT_THAT(found(), ElementsAre("oom:6", "unusable_pointer:9", "unusable_pointer:8", "leak:5", "leak:4", "leak:3 +2",
                                   "bouncing_buffer:7", "dropped_events"));
}

TEST_F(Findings, UsablePointersAndCopiesThatDoNotRepeatAreNone) {
  script.locality(at_line(1), "local", true, 100);
  script.locality(at_line(2), recording::pageable_copy, false, 320);
  EXPECT_THAT(found(), IsEmpty());
  script.locality(at_line(2), recording::repeated_pageable_copy, false, 7);
  // With no bytes of their own, as in version 1, copies are judged by the total.
  const Script::Labels labels{{"device", "cuda:0"}, {"direction", "upload"}, {"kind", "pageable"}, {"size", "large"}};
  script.reading("tidemark_copies_total", labels, 7);
  script.reading("tidemark_copied_bytes_total", labels, 350);
  EXPECT_THAT(found(), IsEmpty());
  script.reading("tidemark_copied_bytes_total", labels, 1_GiB);
  script.locality(at_line(2), "freed", false);
  EXPECT_THAT(found(), ElementsAre("unusable_pointer:2", "pageable_copies:2"));
}

TEST_F(Findings, AnOomThatWasOnlyCountedHasNoSite) {
  script.reading("tidemark_ooms_total", {{"device", "cuda:0"}}, 2);
  EXPECT_THAT(found(), ElementsAre("oom"));
}

TEST_F(Findings, HaveTheirFiguresInJson) {
  for (int step = 0; step < 2; ++step) allocate(1_MiB, "history", 10);
  EXPECT_EQ(json_of({"report", ended()})["findings"], Json::parse(R"([{
    "kind": "leak", "severity": "error", "what": "2.00 MiB never freed",
    "detail": "2 blocks in cuda:0 device, still live at exit",
    "label": "history", "scopes": "", "file": "src/train.cpp", "line": 10, "function": "main", "source": "",
    "held_by": null, "chain": null, "advice": [], "seconds": null,
    "heap": "cuda:0 device", "at_seconds": null, "bytes": 2097152, "count": 2, "omitted": 0}])"));
}

}  // namespace
}  // namespace tidemark::test

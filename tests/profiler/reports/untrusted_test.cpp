#include <algorithm>
#include <ctime>
#include <random>
#include <vector>

#include "support.hpp"

namespace tidemark::test {
namespace {

class Untrusted : public Scripted {
 protected:
  /// By every subcommand that reads a file.
  void expect_all_refuse(const std::string& file, const std::string& cause) const {
    expect_refusal({"report", file, "--json"}, cause);
    expect_refusal({"diff", file, file}, cause);
    expect_refusal({"check", file, "--no-leaks"}, cause);
    expect_refusal({"export", file, "-o", path_of("out.json")}, cause);
  }

  /// Wherever a program's text can go.
  std::string full_of_hostile_text() {
    const std::string& text = hostile_label;
    const recording::OriginId origin = script.origin({text, text, 1, text, text, text});
    script.allocate(script.heap(text), 1_MiB, origin);
    script.refuse(heap, 1_GiB, origin, text);
    script.locality(origin, text, false, 1, text);
    script.bounce(origin, 1, 1, text);
    script.activity(recording::Activity::Kind::scope, text, std::chrono::seconds{1}, 0, origin, text);
    script.reading("tidemark_cache_hits_total", {{"device", text}, {"cache", text}}, 1);
    script.reading("tidemark_calls_total", {{"call", text}}, 1);
    return ended();
  }
};

void expect_plain(const std::string& text) { EXPECT_EQ(text.find_first_of("\x1b\xff\x9b"), std::string::npos) << text; }

TEST_F(Untrusted, AFileOfManyBlocksInFewBytesIsRefusedUntilTheLimitIsRaised) {
  for (std::uint64_t block = 1; block <= 50'000; ++block) script.add(recording::Allocated{heap, block * 512, 512});
  const std::string file = ended();
  EXPECT_EQ(json_of({"report", file})["allocations"], 50'000);

  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  expect_all_refuse(file, "raise TIDEMARK_READ_LIMIT");
}

TEST_F(Untrusted, SoIsOneWhoseOwnersAllRepeatALongText) {
  for (std::uint32_t line = 1; line <= 2000; ++line) allocate(512, std::string(1000, 'x'), line);
  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  expect_all_refuse(ended(), "raise TIDEMARK_READ_LIMIT");
}

TEST_F(Untrusted, SoIsOneThatUsesEveryOriginInEveryHeap) {
  std::vector<recording::OriginId> origins;
  for (std::uint32_t line = 1; line <= 300; ++line) origins.push_back(script.origin("", "train.py", line));
  for (int count = 0; count < 100; ++count) {
    const recording::HeapId other = script.heap();
    for (const recording::OriginId origin : origins) script.add(recording::Allocated{other, 512, 512, 0, origin});
  }
  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  expect_all_refuse(ended(), "raise TIDEMARK_READ_LIMIT");
}

// At the worst, each origin would be compared with every other, and each reset would visit every origin.
TEST_F(Untrusted, ManyOriginsInTwoHeapsAndManyResetsTakeLinearTime) {
  constexpr std::uint32_t count = 30'000;
  const recording::HeapId other = script.heap("cuda:1");
  for (std::uint32_t line = 1; line <= count; ++line) {
    const recording::OriginId origin = script.origin("", "train.py", line);
    for (const recording::HeapId each : {heap, other}) script.add(recording::Allocated{each, 512, 512, 0, origin});
  }
  for (std::uint32_t reset = 0; reset < count; ++reset) script.add(recording::HeapReset{.heap = other});
  const std::clock_t began = std::clock();
  EXPECT_EQ(script.history()->latest()->heaps().front().allocations, count);
  EXPECT_LT(std::clock() - began, 20 * CLOCKS_PER_SEC);
}

TEST_F(Untrusted, SoIsTheExportOfMoreKernelsThanItCanSort) {
  for (int run = 0; run < 50'000; ++run) script.add(recording::DeviceWork{});
  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  const std::string output = folder.write("old.json", "precious");
  expect_refusal({"export", ended(), "-o", output}, "raise TIDEMARK_READ_LIMIT");
  EXPECT_EQ(read_file(output), "precious");
}

TEST_F(Untrusted, TheLimitGrowsWithTheFileSoThatRealTimingsOpen) {
  std::minstd_rand random{1};
  for (std::uint64_t block = 1; block <= 50'000; ++block) {
    script.wait(recording::Time{random() % 16});
    script.add(recording::Allocated{heap, block * 512, 512});
  }
  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "0"};
  EXPECT_EQ(json_of({"report", ended()})["allocations"], 50'000);
}

TEST_F(Untrusted, IdenticalBlocksFromBeforeTheRecordingOpenHoweverManyTheyAre) {
  Script late{{.tick = {}}};
  const recording::HeapId crowded = late.heap();
  for (std::uint64_t block = 1; block <= 70'000; ++block) {
    late.add(recording::Held{{crowded, block * 512, 512}, recording::Time{-1}});
  }
  const ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  late.add(recording::Freed{crowded, 1024});
  const std::string file = late.write(path_of("late.tidemark"));
  EXPECT_EQ(json_of({"report", file})["peak_live_bytes"], 70'000 * 512);

  const std::string log = path_of("late.csv");
  ASSERT_EQ(command({"export", file, "-o", log}).status, 0);
  const ScopedVariable usual{"TIDEMARK_READ_LIMIT", "256MiB"};
  EXPECT_EQ(json_of({"replay", log, "--device", "host:0"})["events"], 70'001);
}

TEST_F(Untrusted, ARecordingCutShortOpensAndDoesNotCallItsBlocksLeaks) {
  allocate(1_MiB, "weights", 10);
  script.flush();
  script.end();
  const std::string whole = script.bytes();
  const std::string file = folder.write("cut.tidemark", whole.substr(0, whole.size() - 3));

  const Json report = json_of({"report", file});
  EXPECT_EQ(report["truncated"], true);
  EXPECT_EQ(report["peak_live_bytes"], 1_MiB);
  const std::string text = output_of({"report", file});
  EXPECT_THAT(text, HasSubstr("what was live at the cut need not be a leak"));
  EXPECT_THAT(text, Not(HasSubstr("never freed")));
  EXPECT_THAT(command({"export", file, "-o", path_of("out.csv")}).err, HasSubstr("cut short"));
}

TEST_F(Untrusted, ARecordingOfOnlyItsHeaderIsCutShort) {
  const std::string file = folder.write("header.tidemark", recording::stream_header());
  EXPECT_EQ(json_of({"report", file})["truncated"], true);
  EXPECT_THAT(squeezed(output_of({"report", file})), HasSubstr("Totals unavailable"));
}

TEST_F(Untrusted, DamageIsShownWithWhatCouldBeRead) {
  allocate(1_MiB, "weights", 10);
  const std::string file = damaged();
  const Json report = json_of({"report", file});
  EXPECT_EQ(report["damaged"], true);
  EXPECT_THAT(report["damage"].dump(), HasSubstr("events are missing"));
  EXPECT_EQ(report["leaked_bytes"], 1_MiB);
  EXPECT_THAT(output_of({"report", file}), HasSubstr("\nDamage "));
}

TEST_F(Untrusted, WhatIsNotARecordingIsRefused) {
  expect_all_refuse(path_of("missing.tidemark"), "No such file");
  expect_all_refuse(folder.write("nothing.tidemark", ""), "empty");
  expect_all_refuse(folder.write("trace.csv", "Thread,Time,Action,Pointer,Size,Stream\n"), "not a Tidemark recording");
  expect_refusal({"report", folder.path()}, "is a folder");
}

TEST_F(Untrusted, ANewerFormatIsRefused) {
  script.end();
  std::string bytes = script.bytes();
  bytes[recording::stream_header().size() - sizeof recording::format_version] += 1;
  expect_all_refuse(folder.write("newer.tidemark", bytes), "newer");
}

TEST_F(Untrusted, LabelsStayPlainInText) {
  const std::string file = full_of_hostile_text();
  const std::string empty = Script{}.write(path_of("empty.tidemark"));
  for (const std::string& text :
       {output_of({"report", file}), output_of({"diff", empty, file}), command({"check", file, "--no-leaks"}).out}) {
    EXPECT_THAT(text, HasSubstr(hostile_label_shown));
    expect_plain(text);
  }
}

TEST_F(Untrusted, LabelsSurviveInJson) {
  const std::string file = full_of_hostile_text();
  const std::string valid = hostile_label.substr(0, hostile_label.size() - 1) + "\uFFFD";
  const std::string report = output_of({"report", file, "--json"});
  const std::string trace = output_of({"export", file, "--format", "perfetto", "-o", "-"});
  expect_plain(report + trace);
  EXPECT_EQ(Json::parse(report)["leaks"][0]["label"], valid);
  const Json events = Json::parse(trace)["traceEvents"];
  EXPECT_TRUE(std::ranges::any_of(events, [&](const Json& event) { return event["name"] == valid; }));
}

TEST_F(Untrusted, LabelsStayInTheirCellOfACsv) {
  output_of({"export", full_of_hostile_text(), "-o", path_of("out.csv")});
  const std::string csv = read_file(path_of("out.csv"));
  EXPECT_THAT(csv, HasSubstr(R"(,"'=""a"",\n%s{}##\x1b[2J\x9b 重み\xff",)"));
  EXPECT_EQ(json_of({"replay", path_of("out.csv"), "--device", "host"})["peak_live_bytes"], 1_MiB);
}

TEST_F(Untrusted, WideAndLongLabelsKeepATableInLine) {
  script.allocate(heap, 200, script.origin({.label = "重み", .scopes = "s"}));
  script.allocate(heap, 100, script.origin({.label = std::string(60'000, 'x'), .scopes = "s"}));
  const std::string text = output_of({"report", ended()});
  EXPECT_THAT(text, HasSubstr("重み" + std::string(46, ' ') + "s\n"));
  EXPECT_THAT(text, HasSubstr(std::string(24, 'x') + "…" + std::string(20, 'x') + "...  s\n"));
}

}  // namespace
}  // namespace tidemark::test

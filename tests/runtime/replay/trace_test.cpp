#include "tools/replay/trace.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <random>
#include <regex>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tidemark/error.hpp"

#include "logs.hpp"
#include "support/process.hpp"

namespace tidemark::replay {
namespace {

using test::compress;
using test::header;
using testing::ElementsAre;

const std::string tidy = header +
                         "7,10:00:00.01,allocate,0x7f00a000,4096,0x0\n"
                         "7,10:00:00.02,allocate,0x7f00b000,100,0x55e0\n"
                         "8,10:00:00.03,allocate failure,0x0,99999999999,0x0\n"
                         "8,10:00:00.04,free,0x7f00a000,4096,0x0\n"
                         "7,10:00:00.05,allocate,0x7f00c000,512,0x0\n"
                         "7,10:00:00.06,free,0x7f00b000,100,0x0\n";

Trace read(std::string_view contents, const std::string& name = "log.csv") {
  return read_trace(test::TemporaryFolder{}.write(name, contents));
}

std::string tidy_with(const char* pattern, const char* replacement) {
  return std::regex_replace(tidy, std::regex{pattern}, replacement);
}

TEST(Trace, NumbersBlocksAndStreamsDensely) {
  const Trace trace = read(tidy);
  EXPECT_THAT(trace.events, ElementsAre(Event{4096, 1, 0, Action::allocate}, Event{100, 2, 1, Action::allocate},
                                        Event{4096, 1, 0, Action::free}, Event{512, 1, 0, Action::allocate},
                                        Event{100, 2, 0, Action::free_elsewhere}));
  EXPECT_THAT(trace.lines, ElementsAre(2, 3, 5, 6, 7));
  EXPECT_EQ(trace.slots, 3);
  EXPECT_EQ(trace.streams, 2);
  EXPECT_EQ(trace.peak_live_bytes, 4196);
}

TEST(Trace, EveryMessyFormGivesTheSameEvents) {
  std::string upper_case = tidy;
  std::ranges::transform(tidy, upper_case.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });

  const std::vector<Event> expected = read(tidy).events;
  for (const std::string& messy : {
           "\xEF\xBB\xBF" + tidy_with("[^,\n]+,[^,\n]+,(.*,.*,.*,.*)", "$1"),  // a mark right before "Action"
           "\n\nMy run\n# on Tuesday\nsep=,\n" + tidy,
           tidy.substr(0, tidy.size() - 1),
           upper_case,
           tidy_with("\n", "\r\n"),
           tidy_with("\n", "\r"),
           tidy_with("\n", "\n\n  \n,,,,,\n\"\",\"\"\n"),
           tidy_with("\n", ",\n"),
           tidy_with("\n", ",\"a note, \"\"quoted\"\"; and more\"\n"),
           tidy_with(",", ";"),
           tidy_with(",", "\t"),
           tidy_with(",", " , "),
           tidy_with("[^,\n]+", "\"$&\""),
           tidy_with("(.*),(.*),(.*),(.*)", "$4,$3,$1,$2"),
           tidy_with(",(4096|100),", ",$1.0,"),
           tidy_with("0x", ""),
           tidy_with("0x0", "(nil)"),
           tidy_with("free", "deallocate"),
           tidy_with("\n.,[^,]*", "\nmain,"),
       }) {
    ASSERT_NE(messy, tidy);
    EXPECT_EQ(read(messy).events, expected) << messy;
  }
}

TEST(Trace, CountsEachLineEndOnce) { EXPECT_EQ(read(tidy_with("\n", "\r\n")).lines, read(tidy).lines); }

TEST(Trace, ReadsZstdInAnyNumberOfFramesAndUnderAnyName) {
  const std::vector<Event> expected = read(tidy).events;
  EXPECT_EQ(read(compress(tidy), "log.csv.zst").events, expected);
  EXPECT_EQ(read(compress(tidy), "log").events, expected);
  EXPECT_EQ(read(compress(tidy.substr(0, 50)) + compress("") + compress(tidy.substr(50))).events, expected);
}

TEST(Trace, KeepsEmptyBlocksAtNullInSlotZero) {
  const Trace trace = read(header + "1,t,allocate,(nil),0,0\n1,t,allocate,0x0,0,0\n1,t,free,0,0,0\n");
  EXPECT_THAT(trace.events, ElementsAre(Event{}, Event{}, Event{.action = Action::free}));
  EXPECT_EQ(trace.peak_live_bytes, 0);
}

// Long enough to cross many buffer boundaries, each at an arbitrary place in a line.
TEST(Trace, RandomLogsAgreeWithAModel) {
  struct Block {
    std::size_t bytes = 0;  // 0 unless live
    std::size_t stream = 0;
    std::size_t event = 0;
  };
  struct Row {
    Block block;
    std::size_t stream = 0;
    Action action{};
  };

  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    const std::string_view separator = std::array{",", ";", "\t"}[seed % 3];
    std::string text = fmt::format("size{0}action{0}stream{0}pointer\n", separator);
    std::array<Block, 200> blocks{};
    std::vector<Row> rows;
    std::size_t live = 0;
    std::size_t peak = 0;
    while (rows.size() < 12'000) {
      const std::size_t address = random() % blocks.size();
      const std::size_t stream = rows.size() < 3 ? rows.size() : random() % 3;
      Block& block = blocks[address];
      const bool is_free = block.bytes != 0;
      if (!is_free) block = {.bytes = 1 + (random() >> 30), .stream = stream, .event = rows.size()};
      const Action free_action = stream == block.stream ? Action::free : Action::free_elsewhere;
      rows.push_back({block, stream, is_free ? free_action : Action::allocate});
      text += fmt::format("{1}{0}\"{2}\"{0}{3:x}{0}{4:#x}{5}", separator, block.bytes, is_free ? "Free" : "ALLOCATE",
                          stream, address << 40, std::array{"\n", "\r\n", "\n\n"}[random() % 3]);
      live = is_free ? live - std::exchange(block.bytes, 0) : live + block.bytes;
      peak = std::max(peak, live);
    }

    const Trace trace = read(seed % 2 == 0 ? text : compress(text));
    ASSERT_EQ(trace.events.size(), rows.size());
    EXPECT_EQ(trace.peak_live_bytes, peak);
    EXPECT_LE(trace.slots, blocks.size() + 1);
    std::vector<bool> taken(trace.slots);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::uint32_t slot = trace.events[rows[i].block.event].slot;
      ASSERT_EQ(trace.events[i], (Event{rows[i].block.bytes, slot, std::uint16_t(rows[i].stream), rows[i].action}));
      ASSERT_EQ(taken.at(slot), rows[i].action != Action::allocate);
      taken[slot].flip();
    }
  }
}

TEST(Trace, DamagedLogsAreReadOrRefusedButNeverCrash) {
  int refused = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random{seed};
    std::string text = seed % 4 == 0 ? compress(tidy) : tidy;
    for (int i = 0; i < 2; ++i) text[random() % text.size()] = "\",;\n\r 0x-.f\xff"[random() % 13];
    try {
      const Trace trace = read(text);
      for (const Event& event : trace.events) ASSERT_TRUE(event.slot < trace.slots && event.stream < trace.streams);
    } catch (const InvalidInput& error) {
      ASSERT_THAT(error.what(), testing::ContainsRegex("log.csv:[0-9]+: "));
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace tidemark::replay

#include <filesystem>
#include <string>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "logs.hpp"
#include "support/process.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {
namespace {

using namespace std::string_literals;
using test::compress;
using test::header;
using testing::HasSubstr;
using testing::StartsWith;

/// The message, after the file's name.
std::string refusal_at(const std::filesystem::path& path, const ReadOptions& options = {}) {
  try {
    read_trace(path, options);
  } catch (const InvalidInput& error) {
    EXPECT_THAT(error.what(), StartsWith(path.string()));
    return std::string{error.what()}.substr(path.string().size());
  }
  return "(accepted)";
}

std::string refusal(std::string_view contents, const ReadOptions& options = {}) {
  return refusal_at(test::TemporaryFolder{}.write("log.csv", contents), options);
}

/// The row is on line 4, below a blank line and a live block.
std::string row_refusal(const std::string& row) { return refusal(header + "1,t,allocate,0xa0,64,0\n\n" + row + "\n"); }

TEST(TraceErrors, FileThatCannotBeRead) {
  const test::TemporaryFolder folder;
  EXPECT_EQ(refusal_at(folder.path() / "absent.csv"), ": cannot be read: No such file or directory");
  EXPECT_EQ(refusal_at(folder.path()), ": cannot be read: Is a directory");
}

TEST(TraceErrors, FileThatIsNotText) {
  EXPECT_THAT(refusal("\xFF\xFET\0h\0r\0"s), StartsWith(":1: found a NUL byte: the file is UTF-16 or binary"));
  EXPECT_THAT(refusal(header + "\0\0\0"s), StartsWith(":2: found a NUL byte"));
  EXPECT_THAT(refusal("\x1b[2J\xff\n"), HasSubstr(R"(but found "\x1b[2J\xff")"));
}

TEST(TraceErrors, BrokenZstd) {
  const std::string frame = compress(header + "1,t,allocate,0xa0,64,0\n");
  for (std::size_t size = 4; size < frame.size(); ++size) {
    EXPECT_THAT(refusal(frame.substr(0, size)), testing::MatchesRegex(":[12]: the zstd data is truncated"));
  }
  EXPECT_THAT(refusal(frame + "trailing junk"), StartsWith(":3: zstd cannot decompress it"));
  EXPECT_THAT(refusal_at(test::TemporaryFolder{}.write("log.csv.zst", header)),
              StartsWith(":1: zstd cannot decompress"));
}

TEST(TraceErrors, Header) {
  const std::string expected = "expected the header Thread,Time,Action,Pointer,Size,Stream, but ";
  EXPECT_EQ(refusal(""), ":1: " + expected + "the file is empty");
  EXPECT_EQ(refusal("\n1,t,free,0xa0,64,0\n"), ":2: " + expected + "found \"1,t,free,0xa0,64,0\"");
  EXPECT_EQ(refusal("Thread;Action;Pointer;Stream\n"), ":1: the header has no Size column");
  EXPECT_EQ(refusal("Action,Pointer,Size,size,Stream\n"), ":1: the header has more than one Size column");
  EXPECT_EQ(refusal(header), ":2: the file ends without an allocate or free row");
}

TEST(TraceErrors, ShapeOfARow) {
  EXPECT_EQ(row_refusal("1,t,allocate,0xb0,64"), ":4: the row has no Stream (column 6)");
  EXPECT_EQ(row_refusal("1,t,allocate,,64,0"), ":4: the row has no Pointer (column 4)");
  EXPECT_EQ(row_refusal("1,t,allocate,0xb0,1,024,0"), ":4: the row has 7 cells, but the header has 6");
  EXPECT_EQ(row_refusal("1,t,\"allocate,0xb0,64,0"), ":4: a quote is not closed by the end of the line");
  EXPECT_THAT(row_refusal("1,t,resize,0xb0,64,0"), StartsWith(":4: Action is \"resize\", but must be"));
}

TEST(TraceErrors, Numbers) {
  const auto size_refusal = [](const std::string& size) { return row_refusal("1,t,allocate,0xb0," + size + ",0"); };
  EXPECT_EQ(size_refusal("-64"), ":4: Size is \"-64\", but cannot be negative");
  EXPECT_EQ(size_refusal("18446744073709551616"), ":4: Size is \"18446744073709551616\", but must fit in 64 bits");
  EXPECT_EQ(size_refusal("18446744073709551615"), ":4: the sizes of the live blocks add up to more than 64 bits");
  for (const std::string size : {"many", "1.5", "4.000", "1.25E+08", "4 KiB", "0x40", ".0"}) {
    EXPECT_THAT(size_refusal(size), StartsWith(":4: Size is \"" + size + "\", but must be a whole number of bytes"));
  }
  for (const std::string address : {"0x", "0xg", "-1", "0x10000000000000000"}) {
    const std::string cause = " is \"" + address + "\", but must be a 64-bit hexadecimal number";
    EXPECT_EQ(row_refusal("1,t,allocate," + address + ",64,0"), ":4: Pointer" + cause);
    EXPECT_EQ(row_refusal("1,t,allocate,0xb0,64," + address), ":4: Stream" + cause);
  }
}

TEST(TraceErrors, RowsThatContradictEarlierOnes) {
  EXPECT_EQ(row_refusal("1,t,allocate,0xA0,64,0"), ":4: allocate of 0xa0, which is still live from line 2");
  EXPECT_EQ(row_refusal("1,t,free,0xa0,0,0"), ":4: free of 0xa0 with size 0, but line 2 allocated it with size 64");
  EXPECT_THAT(row_refusal("1,t,free,0xb0,64,0"), StartsWith(":4: free of 0xb0, which is not live"));
  EXPECT_THAT(row_refusal("1,t,free,0xa0,64,0\n1,t,free,0xa0,64,0"), StartsWith(":5: free of 0xa0, which is not live"));
}

TEST(TraceErrors, Limits) {
  const std::string row = "1,t,allocate,0xb0,64,0";
  EXPECT_EQ(row_refusal(std::string(4096 - row.size(), ' ') + row), "(accepted)");
  EXPECT_EQ(row_refusal(std::string(4097 - row.size(), ' ') + row),
            ":4: the line is longer than the limit of 4096 bytes");

  EXPECT_EQ(refusal(header + row + "\n\n", {.max_lines = 3}), "(accepted)");
  EXPECT_EQ(refusal(header + row + "\n\n\n", {.max_lines = 3}), ":4: the trace is longer than the limit of 3 lines");

  std::string streams = header;
  for (std::size_t i = 0; i <= Trace::max_streams; ++i) streams += fmt::format("1,t,allocate,0,0,{:x}\n", i);
  EXPECT_EQ(refusal(streams), ":4098: the trace has more than the limit of 4,096 streams");
}

TEST(TraceErrors, ZstdThatExpandsPastTheReadLimit) {
  const test::ScopedVariable limit{"TIDEMARK_READ_LIMIT", "256KiB"};
  // The first is too much text, and the second too many events for its text.
  for (const auto& [row, count] : {std::pair{std::string(4000, ' '), 500}, {"1,t,free,0,0,0", 15'000}}) {
    std::string text = header;
    for (int i = 0; i < count; ++i) text += row + '\n';
    EXPECT_THAT(refusal(compress(text)), HasSubstr("raise TIDEMARK_READ_LIMIT"));
    EXPECT_EQ(refusal(text + "1,t,free,0,0,0"), "(accepted)");
  }
}

TEST(TraceErrors, AHundredGibibytesOfZstdAreRefusedWithoutBeingExpanded) {
  const auto bomb = [](char filler) {
    const std::string frame = compress(std::string(10_MiB, filler));
    std::string frames = compress(header);
    for (int i = 0; i < 10'240; ++i) frames += frame;
    return frames;
  };
  EXPECT_THAT(refusal(bomb('a')), StartsWith(":2: the line is longer"));
  EXPECT_THAT(refusal(bomb('\n'), {.max_lines = 1000}), StartsWith(":1001: the trace is longer"));
}

}  // namespace
}  // namespace tidemark::replay

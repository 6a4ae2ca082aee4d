#include "tidemark/units.hpp"

#include <limits>

#include "support.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;

TEST(ParseSize, ReadsBytesAndBothFamiliesOfUnits) {
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("512B"), 512);
  EXPECT_EQ(parse_size("12700MiB"), 12700_MiB);
  EXPECT_EQ(parse_size(" 2 gib "), 2_GiB);
  EXPECT_EQ(parse_size("1TiB"), 1024_GiB);
  EXPECT_EQ(parse_size("3KB"), 3000);
}

TEST(ParseSize, IsExactAndRoundsDown) {
  EXPECT_EQ(parse_size("12.4 GB"), 12'400'000'000);
  EXPECT_EQ(parse_size("1.001kB"), 1001);
  EXPECT_EQ(parse_size("0.1KiB"), 102);
  EXPECT_EQ(parse_size("0.999999999999999999999999GiB"), 1_GiB - 1);
  EXPECT_EQ(parse_size("18446744073709551615"), std::numeric_limits<std::size_t>::max());
}

TEST(ParseSize, NamesWhatItRefuses) {
  for (const char* text : {"", "12G", "MiB", "-1", "+1", "1.5", "1e9", "0x10", "1,024", "1 2", "1.2.3GB", "nan"}) {
    EXPECT_THAT([&] { parse_size(text); }, throws_invalid_input(quote(text) + " is not a size"));
  }
  for (const char* text : {"18446744073709551616", "16777216TiB", "18446744.9TB"}) {
    EXPECT_THAT([&] { parse_size(text); }, throws_invalid_input(quote(text) + " is too large"));
  }
}

TEST(Format, SizesHaveThreeDigits) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(4_KiB), "4.00 KiB");
  EXPECT_EQ(format_size(10_KiB - 1), "10.0 KiB");
  EXPECT_EQ(format_size(1_MiB - 1), "1.00 MiB");
  EXPECT_EQ(format_size(12400_MiB), "12.1 GiB");
  EXPECT_EQ(format_size(std::numeric_limits<std::size_t>::max()), "16.0 EiB");
}

TEST(Format, DurationsHaveThreeDigits) {
  EXPECT_EQ(format_duration(82ns), "82 ns");
  EXPECT_EQ(format_duration(1250ns), "1.25 µs");
  EXPECT_EQ(format_duration(999'900ns), "1.00 ms");
  EXPECT_EQ(format_duration(41'700us), "41.7 ms");
  EXPECT_EQ(format_duration(1h), "3600 s");
}

TEST(Format, CountsAreGrouped) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(1'162'229), "1,162,229");
}

TEST(Quote, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(quote("größe"), "\"größe\"");
  EXPECT_EQ(quote("a\n\x1b[0m\"\xff"), R"("a\n\x1b[0m\"\xff")");
}

TEST(Quote, CutsLongTextBetweenCharacters) {
  const std::string start(199, 'x');
  EXPECT_EQ(quote(start + "é and more"), '"' + start + "\"...");
}

}  // namespace
}  // namespace tidemark::test

#include "tidemark/environment.hpp"

#include "tidemark/units.hpp"

#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Environment, SwitchesHaveSeveralSpellings) {
  for (const char* text : {"on", "TRUE", "Yes", "1"}) EXPECT_TRUE(parse_switch(text)) << text;
  for (const char* text : {"OFF", "false", "no", "0"}) EXPECT_FALSE(parse_switch(text)) << text;
  EXPECT_THAT([] { parse_switch("2"); }, throws_invalid_input(R"("2" is neither on nor off)"));
}

TEST(Environment, EmptyIsUnset) {
  EXPECT_EQ(from_environment("TIDEMARK_EXAMPLE", parse_size), std::nullopt);
  const ScopedVariable variable{"TIDEMARK_EXAMPLE", ""};
  EXPECT_EQ(from_environment("TIDEMARK_EXAMPLE", parse_size), std::nullopt);
}

TEST(Environment, AValueIsParsed) {
  const ScopedVariable variable{"TIDEMARK_EXAMPLE", "2KiB"};
  EXPECT_EQ(from_environment("TIDEMARK_EXAMPLE", parse_size), 2_KiB);
}

TEST(Environment, ABadValueNamesItsVariable) {
  const ScopedVariable variable{"TIDEMARK_EXAMPLE", "lots"};
  EXPECT_THAT([] { from_environment("TIDEMARK_EXAMPLE", parse_size); },
              throws_invalid_input(R"(TIDEMARK_EXAMPLE: "lots")"));
}

}  // namespace
}  // namespace tidemark::test

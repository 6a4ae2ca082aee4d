#include "tidemark/error.hpp"

#include <vector>

#include "tidemark/invariant.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

TEST(Diagnostics, GoToStandardErrorByDefault) {
  testing::internal::CaptureStderr();
  diagnose("100% full");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "tidemark: 100% full\n");
}

TEST(Diagnostics, GoToTheHandlerWhichIsReturnedWhenReplaced) {
  std::vector<std::string> messages;
  EXPECT_FALSE(set_diagnostic_handler([&](std::string_view message) { messages.emplace_back(message); }));
  diagnose("first");
  set_diagnostic_handler(nullptr)("second");
  EXPECT_THAT(messages, testing::ElementsAre("first", "second"));
}

TEST(InvariantDeathTest, AbortsAndSaysWhere) {
  invariant(true, "this holds");
  EXPECT_DEATH(invariant(false, "the ledger sums"), "error_test.cpp:[0-9]+: the ledger sums");
}

}  // namespace
}  // namespace tidemark::test

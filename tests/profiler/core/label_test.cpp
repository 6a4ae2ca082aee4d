#include "tidemark/label.hpp"

#include <array>
#include <thread>
#include <vector>

#include "support.hpp"

namespace tidemark::test {
namespace {

TEST(Label, EqualTextsAreOneLabelThatOutlivesThem) {
  const Label label{std::string{"activations of the first layer"}};
  EXPECT_EQ(label.text(), "activations of the first layer");
  EXPECT_EQ(label, Label{"activations of the first layer"});
  EXPECT_NE(label, Label{"weights"});
}

TEST(Label, EmptyTextIsTheDefault) {
  EXPECT_EQ(Label{""}, Label{});
  EXPECT_EQ(Label{}.text(), "");
}

TEST(Label, LongTextIsCutBetweenCharacters) {
  const std::string start(Label::max_bytes - 2, 'x');
  EXPECT_EQ(Label{start + "€"}.text(), start);
  EXPECT_EQ(Label{start + "é!"}.text(), start + "é");
}

TEST(Label, RacingThreadsAgree) {
  std::array<std::vector<Label>, 4> seen;
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (std::vector<Label>& labels : seen) {
      threads.emplace_back([&labels] {
        for (int i = 0; i < 2000; ++i) labels.emplace_back("raced " + std::to_string(i));
      });
    }
  }
  EXPECT_THAT(seen, testing::Each(seen[0]));
}

}  // namespace
}  // namespace tidemark::test

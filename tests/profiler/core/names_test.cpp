// Labels and scopes whose names hold counters, ids and times. Their tables last for ever, so tests fill them in a
// child.

#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tidemark/name_family.hpp"
#include "tidemark/scope.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string family_name(std::string_view name) { return family_of(name).value_or(NameFamily{}).name; }

std::string numbered(const std::string& name, std::size_t number) { return name + std::to_string(number); }

/// A different short word for each number, which is in no family.
std::string word(std::size_t number) {
  std::string letters = "w";
  for (; number != 0; number /= 26) letters += static_cast<char>('a' + number % 26);
  return letters;
}

/// `form` with each '%' replaced by one of `alphabet`.
std::string random_id(std::string form, std::string_view alphabet, std::mt19937& random) {
  for (char& letter : form) {
    if (letter == '%') letter = alphabet[random() % alphabet.size()];
  }
  return form;
}

std::string path_in(const std::string& name) {
  const Scope scope{name};
  return to_string(current_scope());
}

void expect_room_for_new_names() {
  const Scope evaluate{"evaluate"};
  EXPECT_EQ(path_in("head1"), "evaluate/head1");
  EXPECT_EQ(path_in("head2"), "evaluate/head2");
  EXPECT_EQ(path_in("final score"), "evaluate/final score");
}

TEST(NameFamily, NumbersOfEveryFormAreWildcards) {
  EXPECT_EQ(family_name("step 12"), "step #");
  EXPECT_EQ(family_name("batch_007"), "batch_#");
  EXPECT_EQ(family_name("fc1"), "fc#");
  EXPECT_EQ(family_name("epoch 3, step 1,024"), "epoch #, step #");
  EXPECT_EQ(family_name("loss=0.25 at 12:30:59.5"), "loss=# at #");
  EXPECT_EQ(family_name("request 550e8400-e29b-41d4-abcd-446655440000"), "request #");
  EXPECT_EQ(family_name("<Job at 0x7f3a>"), "<Job at #>");
  EXPECT_EQ(family_name("潮 5"), "潮 #");
}

TEST(NameFamily, OtherNamesAreGroupedByTheirFirstWord) {
  EXPECT_EQ(family_name("request kqzjw"), "request *");
  EXPECT_EQ(family_name("/data/cat.png"), "/data/*");
  EXPECT_EQ(family_name("step #"), "step *");
  for (const char* alone : {"", "evaluate", "face", "step *", "*", "a "}) EXPECT_FALSE(family_of(alone)) << alone;
}

TEST(NameFamily, EveryChainOfFamiliesIsShortAndNeverGrows) {
  std::mt19937 random{1};
  for (int round = 0; round < 20'000; ++round) {
    std::string name = random_id(std::string(random() % 24, '%'), "01afx#*-. ", random);
    for (int depth = 0; const auto family = family_of(name); ++depth) {
      ASSERT_LT(depth, 4) << name;
      ASSERT_LE(family->name.size(), name.size()) << name;
      name = family->name;
    }
  }
}

TEST(Scopes, CountedStepsShareANameAndTheLayersInThemStayApart) {
  in_child([] {
    const auto& said = collect_diagnostics();
    for (std::size_t step = 0; step < Scope::max_paths + 10; ++step) {
      const Scope scope{numbered("step ", step)};
      const std::string path = path_in(numbered("layer", step % 80));
      const std::string exact = numbered(numbered("step ", step) + "/layer", step % 80);
      ASSERT_EQ(path, step < 256 ? exact : numbered("step #/layer", step % 80));
    }
    EXPECT_EQ(path_in("step 3"), "step 3");
    EXPECT_EQ(path_in("step final"), "step final");
    expect_room_for_new_names();
    EXPECT_THAT(said, IsEmpty());
  });
}

TEST(Scopes, NestedCountersLeaveRoom) {
  in_child([] {
    const auto& said = collect_diagnostics();
    const std::function<void(std::size_t)> loop = [&](std::size_t depth) {
      for (std::size_t turn = 0; depth < 5 && turn < 11; ++turn) {
        const Scope scope{numbered(word(depth), turn)};
        loop(depth + 1);
      }
    };
    loop(0);
    expect_room_for_new_names();
    EXPECT_THAT(said, IsEmpty());
  });
}

TEST(Scopes, IdsOfAnyAlphabetLeaveRoom) {
  in_child([] {
    const auto& said = collect_diagnostics();
    std::mt19937 random{1};
    const auto last_of_many = [&](const std::string& form, std::string_view alphabet) {
      std::string path;
      for (int request = 0; request < 10'000; ++request) {
        const Scope scope{random_id(form, alphabet, random)};
        path = path_in("decode");
      }
      return path;
    };
    EXPECT_EQ(last_of_many("request %%%%%%%%-%%%%-%%%%-%%%%%%%%%%%%", "0123456789abcdef"), "request #/decode");
    EXPECT_THAT(said, IsEmpty());
    EXPECT_EQ(last_of_many("user %%%%%%%%", "ghijklmnop"), "user */decode");
    EXPECT_EQ(last_of_many("job_%%%%%%%%%%%%", "0123ghijklmnopGHIJKLMNOP"), "job_*/decode");
    expect_room_for_new_names();
    EXPECT_THAT(said, ElementsAre(HasSubstr("scopes like \"user *\""), HasSubstr("labels like \"user *\"")));
  });
}

TEST(Scopes, AFullTableSaysSoOnce) {
  in_child([] {
    const auto& said = collect_diagnostics();
    EXPECT_EQ(path_in("early"), "early");
    for (std::size_t outer = 0; outer < 300; ++outer) {
      const Scope scope{word(outer)};
      for (std::size_t inner = 0; inner < 300; ++inner) const Scope within{word(inner)};
    }
    const Scope early{"early"};
    EXPECT_EQ(path_in("late"), "early");
    EXPECT_EQ(path_in("late 1"), "early");
    EXPECT_THAT(said, ElementsAre(HasSubstr("the limit of 65,536 scope paths")));
  });
}

TEST(Scopes, TooDeepSaysSoOnce) {
  in_child([] {
    const auto& said = collect_diagnostics();
    std::vector<std::unique_ptr<Scope>> scopes;
    while (scopes.size() < Scope::max_depth) scopes.push_back(std::make_unique<Scope>("deep"));
    EXPECT_THAT(said, IsEmpty());
    EXPECT_EQ(path_in("deeper"), path_in("deeper still"));
    EXPECT_THAT(said, ElementsAre(HasSubstr("the limit of 32 nested scopes")));
    while (!scopes.empty()) scopes.pop_back();
  });
}

TEST(Labels, ManyNumberedFamiliesLeaveRoom) {
  in_child([] {
    const auto& said = collect_diagnostics();
    for (std::size_t family = 0; family < 40; ++family) {
      for (std::size_t batch = 0; batch < 4100; ++batch) std::ignore = Label{numbered(word(family) + "_", batch)};
    }
    EXPECT_EQ(Label{"wb_7"}.text(), "wb_7");
    EXPECT_EQ(Label{"wb_999999"}.text(), "wb_#");
    expect_room_for_new_names();
    EXPECT_THAT(said, IsEmpty());
  });
}

TEST(Labels, AFullTableLosesOnlyNewTextsAndSaysSoOnce) {
  in_child([] {
    const auto& said = collect_diagnostics();
    const Label early{"early"};
    for (std::size_t i = 0; i < Label::max_count; ++i) std::ignore = Label{word(i)};
    EXPECT_EQ(Label{"late"}.text(), "(too many labels)");
    EXPECT_EQ(path_in("later 1"), "(too many labels)");
    EXPECT_EQ(Label{"early"}, early);
    EXPECT_THAT(said, ElementsAre(HasSubstr("the limit of 65,536 labels")));
  });
}

}  // namespace
}  // namespace tidemark::test

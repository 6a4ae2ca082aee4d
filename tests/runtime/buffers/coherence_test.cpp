#include "buffers/coherence.hpp"

#include <array>
#include <optional>
#include <random>

#include <gtest/gtest.h>

namespace tidemark::detail {
namespace {

using Need = Coherence::Need;
using State = Coherence::State;

TEST(Coherence, OnlyAStaleSideIsFetchedAndOnlyIfItsContentsMatter) {
  const Coherence on_host{State::host};
  for (const Intent intent : {Intent::read, Intent::write, Intent::overwrite}) {
    EXPECT_EQ(on_host.need(Side::host, intent, false), Need::nothing);
    EXPECT_EQ(on_host.need(Side::device, intent, false), Need::fetch);
    EXPECT_EQ(on_host.need(Side::device, intent, true), intent == Intent::overwrite ? Need::nothing : Need::fetch);
  }
}

TEST(Coherence, ANewBufferIsClearedOrCannotBeRead) {
  EXPECT_EQ(Coherence{State::zeros}.need(Side::device, Intent::overwrite, false), Need::clear);
  EXPECT_EQ(Coherence{State::zeros}.need(Side::device, Intent::overwrite, true), Need::nothing);
  EXPECT_EQ(Coherence{State::unwritten}.need(Side::host, Intent::read, true), Need::impossible);
  EXPECT_EQ(Coherence{State::unwritten}.need(Side::host, Intent::write, true), Need::nothing);
}

/// Each side holds a version of the contents, and the rules are followed to the letter.
TEST(Coherence, ASideIsCurrentExactlyWhenItHasTheLatestVersion) {
  std::mt19937 random{1};
  for (int program = 0; program < 200; ++program) {
    Coherence coherence{State::zeros};
    std::array<std::optional<int>, 2> versions;
    int latest = 0;
    for (int step = 0; step < 30; ++step) {
      const std::size_t here = random() % 2;
      const auto side = static_cast<Side>(here);
      const auto intent = static_cast<Intent>(random() % 3);
      const bool whole = random() % 2 == 0;
      if (random() % 5 == 0 && coherence.can_drop(side)) {
        coherence.dropped(side);
        versions[here].reset();
      } else {
        if (const Need need = coherence.need(side, intent, whole); need != Need::nothing) {
          versions[here] = need == Need::clear ? 0 : versions[1 - here];
          coherence.prepared(side);
        }
        ASSERT_TRUE((intent == Intent::overwrite && whole) || versions[here] == latest);
        if (intent != Intent::read) {
          versions[here] = ++latest;
          coherence.written(side);
        }
      }
      ASSERT_EQ(coherence.current(Side::host), versions[0] == latest);
      ASSERT_EQ(coherence.current(Side::device), versions[1] == latest);
    }
  }
}

}  // namespace
}  // namespace tidemark::detail

#include "tidemark/fork.hpp"

#include <latch>
#include <memory>
#include <thread>

#include <fcntl.h>
#include <unistd.h>

#include "tidemark/label.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/profiler.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

bool is_open(int descriptor) { return fcntl(descriptor, F_GETFD) != -1; }

TEST(Fork, OnlyTheBirthProcessIsCurrent) {
  const BirthProcess parent;
  in_child([&] {
    EXPECT_FALSE(parent.is_current());
    EXPECT_TRUE(BirthProcess{}.is_current());
  });
  EXPECT_TRUE(parent.is_current());
}

TEST(Fork, ADescriptorIsClosedOnlyInChildrenAndOnlyWhileMarked) {
  const int descriptor = open("/dev/null", O_RDONLY);
  {
    const CloseOnFork mark{descriptor};
    in_child([&] {
      EXPECT_FALSE(is_open(descriptor));
      ASSERT_EQ(dup2(STDERR_FILENO, descriptor), descriptor);
      in_child([&] { EXPECT_TRUE(is_open(descriptor)) << "the number now stands for another file"; });
    });
  }
  in_child([&] { EXPECT_TRUE(is_open(descriptor)); });
  EXPECT_EQ(close(descriptor), 0);
}

TEST(Fork, AChildFollowsItsOwnCaptures) {
  open_captures::add(1);
  in_child([] {
    EXPECT_FALSE(open_captures::any());
    open_captures::add(2);
    EXPECT_TRUE(open_captures::any());
  });
  open_captures::remove(1);
}

TEST(Fork, NoLockIsInheritedHeld) {
  std::latch started{1};  // after which the thread allocates no more, for the sanitizers' sake
  const std::jthread busy{[&](const std::stop_token& stop) {
    std::ignore = Call{"busy"};
    started.count_down();
    while (!stop.stop_requested()) std::ignore = Call{"busy"};
  }};
  started.wait();
  for (int i = 0; i < 20; ++i) {
    in_child([] {
      const Profiler profiler;
      CallScope{Call{"in_child"}}.fail();
      EXPECT_EQ(stats_of("in_child").errors, 1);
      EXPECT_EQ(Label{"in_child"}.text(), "in_child");
    });
  }
}

TEST(Fork, AChildIgnoresASourceThatWasBeingScraped) {
  std::latch scraping{1};
  std::latch forked{1};
  auto source = std::make_unique<MemorySource>([&] {
    scraping.count_down();
    forked.wait();
    return MemoryReport{.device = "parent:0"};
  });
  const std::jthread scraper{metrics_text};
  scraping.wait();
  in_child([&] {
    EXPECT_THAT(metrics_text(), testing::Not(testing::HasSubstr("parent:0")));
    source.reset();
  });
  forked.count_down();
}

TEST(Fork, AChildDropsTheServerAndTheParentKeepsIt) {
  const auto descriptors = count_entries("/proc/self/fd");
  auto profiler = std::make_unique<Profiler>(ProfilerOptions{.metrics = "0"});
  const std::string address = address_of(*profiler);
  EXPECT_GT(count_entries("/proc/self/fd"), descriptors);
  in_child([&] {
    EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
    EXPECT_EQ(profiler->metrics_address(), std::nullopt);
    EXPECT_EQ(Profiler({.metrics = address}).metrics_address(), std::nullopt);
    profiler.reset();
  });
  EXPECT_TRUE(http_get(port_of(address), "/metrics"));
}

}  // namespace
}  // namespace tidemark::test

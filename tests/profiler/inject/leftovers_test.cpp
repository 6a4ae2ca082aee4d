#include "tidemark/recording/leftovers.hpp"

#include <chrono>
#include <string>
#include <vector>

#include "profiler/inject/support.hpp"
#include "profiler/recording/script.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;

class AtExit : public testing::Test {
 protected:
  AtExit() {
    script.add(recording::Heap{.id = heap, .device = script.text("cuda:0"), .from_driver = true, .held_at_exit = true});
  }

  void keep(const std::string& scopes, recording::Time then_wait, const std::string& label = "libone") {
    script.add(recording::Allocated{heap, next += 2_MiB, 2_MiB, 0, script.origin({.label = label, .scopes = scopes})});
    script.wait(then_wait);
  }

  void warm_up() {
    for (int burst = 1; burst <= 6; ++burst) {
      for (int block = 0; block < 7; ++block) keep("", 100us);
      script.wait(burst % 3 * 150ms);
    }
  }

  /// The scopes of what has leaked.
  std::vector<std::string> leaks_after(recording::Time exiting) {
    script.wait(exiting);
    script.end();
    const recording::Time end = recording::end_of_work(*script.history(), script.model());
    std::vector<std::string> found;
    for (const auto& owner : recording::leftovers(script.model(), heap, end).leaked) found.push_back(owner.site.scopes);
    return found;
  }

  Script script;
  recording::HeapId heap{1};
  std::uint64_t next = 0;
};

TEST_F(AtExit, ACacheThatHasWarmedUpIsNoLeak) {
  warm_up();
  script.activity(recording::Activity::Kind::scope, "steps", 100ms);
  EXPECT_TRUE(leaks_after(500ms).empty());
}

TEST_F(AtExit, SteadyGrowthThatStoppedLongAgoIsNoLeak) {
  for (int layer = 0; layer < 50; ++layer) keep("", 10ms);
  EXPECT_TRUE(leaks_after(1min).empty());
}

TEST_F(AtExit, AShortLoopAfterALongStartIsALeak) {
  warm_up();
  for (int step = 0; step < 12; ++step) keep("", 2ms);
  EXPECT_EQ(leaks_after(800ms), std::vector<std::string>{""});
}

TEST_F(AtExit, ALatePauseThatIsShorterThanTheGrowthHidesNoLeak) {
  for (int step = 0; step < 30; ++step) keep("", step == 28 ? 2s : 100ms);
  EXPECT_EQ(leaks_after(1s), std::vector<std::string>{""});
}

TEST_F(AtExit, AFewBlocksLongAfterTheGrowthAreNoLeak) {
  for (int step = 0; step < 30; ++step) keep("", step == 28 ? 400ms : 10ms);
  EXPECT_TRUE(leaks_after(1s).empty());
}

TEST_F(AtExit, NumberedScopesAndBurstsHideNoLeak) {
  warm_up();
  for (int step = 0; step < 10; ++step) {
    for (int block = 0; block < 5; ++block) keep("step " + std::to_string(step), 1us);
    script.wait(10s);
  }
  EXPECT_EQ(leaks_after(5s).size(), 10);
}

TEST_F(AtExit, ALeakUnderManyCountedScopesIsOneForEachLayer) {
  for (int step = 0; step < 100; ++step) {
    const std::string name = "step " + (step < 50 ? std::to_string(step) : "#");
    for (const char* layer : {"/layer1", "/layer1", "/layer2"}) keep(name + layer, 10ms);
  }
  EXPECT_EQ(leaks_after(1s), (std::vector<std::string>{"step #/layer1", "step #/layer2"}));
}

TEST_F(AtExit, IdsInScopesAndLabelsHideNoLeak) {
  for (int request = 0; request < 100; ++request) {
    const std::string id{'a', static_cast<char>('a' + request % 6), 'f', 'f', 'e', 'e'};
    keep("request " + id + std::to_string(request), 10ms, "batch_" + std::to_string(request));
  }
  EXPECT_EQ(leaks_after(1s), std::vector<std::string>{"request #"});
}

}  // namespace
}  // namespace tidemark::test

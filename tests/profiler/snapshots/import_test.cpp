// What the samples become. They are `training()` of snapshot_samples.py, in two protocols.

#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/recording/site.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/units.hpp"

#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

class Import : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    source.wait_until_ready();
    end = source.history().latest();
  }

  // No history is so small that a snapshot loses its start.
  Source source{(prefix() / "share/tidemark/snapshots" / GetParam()).native(), 1};
  std::shared_ptr<const HeapModel> end;
};

TEST_P(Import, IsAWholeRecordingWithNoExit) {
  EXPECT_EQ(source.status(), (Source::Status{.state = Source::State::finished, .progress = 1, .is_snapshot = true}));
  EXPECT_EQ(source.history().extent().begin, Time{});
  EXPECT_TRUE(end->ended());
  EXPECT_FALSE(end->exit_began());
  EXPECT_EQ(end->steps(), 2);

  ASSERT_EQ(end->heaps().size(), 1);
  const Heap& heap = end->heaps().front().heap;
  EXPECT_EQ(heap.role, Heap::Role::cache);
  EXPECT_TRUE(heap.held_at_exit);
  EXPECT_EQ(end->text(heap.framework), "PyTorch");
  EXPECT_EQ(end->text(heap.device), "cuda:0");
}

TEST_P(Import, EndsWithTheSnapshotsBlocks) {
  const HeapFigures& figures = end->heaps().front();
  EXPECT_EQ(figures.unmatched, 0);
  EXPECT_EQ(figures.bytes.requested, 8_MiB + 16_MiB + 2_MiB + 1000);
  EXPECT_EQ(figures.bytes.padding, 24);
  EXPECT_EQ(figures.bytes.pending, 3_MiB);
  EXPECT_EQ(figures.by_category,
            (CategoryBytes{/*other*/ 1000, /*parameters*/ 8_MiB, 0, /*optimizer*/ 16_MiB, 0, 0, /*graphs*/ 2_MiB}));

  std::map<std::uint64_t, Origin> by_size;
  end->for_each_block(figures.heap.id,
                      [&](const Block& held) { by_size[held.block.bytes] = end->origin(held.block.origin); });
  EXPECT_EQ(end->text(by_size[2_MiB].pool), "(1, 0)");
  EXPECT_EQ(end->text(by_size[3_MiB].stream), "stream 0x7000");
  EXPECT_EQ(end->text(by_size[1000].label), "logging");
  EXPECT_EQ(short_place(site_of(*end, by_size[8_MiB].id)), "train.py:10");
}

TEST_P(Import, TellsGradientsAndStateFromTemporaries) {
  std::map<std::uint64_t, std::vector<Category>> by_size;
  source.history().replay([&](const Event& event, const HeapModel& before) {
    const auto* const block = std::get_if<Allocated>(&event.body);
    if (block != nullptr) by_size[block->bytes].push_back(before.origin(block->origin).category);
  });
  EXPECT_THAT(by_size[40_MiB], testing::ElementsAre(Category::activations, Category::activations));
  EXPECT_THAT(by_size[5_MiB], testing::ElementsAre(Category::activations, Category::activations));
  EXPECT_THAT(by_size[8_MiB], testing::ElementsAre(Category::gradients, Category::gradients));
  EXPECT_THAT(by_size[7_MiB], testing::ElementsAre(Category::other, Category::other));
}

INSTANTIATE_TEST_SUITE_P(Protocols, Import, testing::Values("training.2.pickle", "training.4.pickle"));

}  // namespace
}  // namespace tidemark::test

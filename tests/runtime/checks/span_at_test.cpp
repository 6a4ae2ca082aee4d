#include <iterator>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "tidemark/units.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {
namespace {

TEST(SpanAt, AgreesWithAMapWhileTheHeapGrowsAndShrinks) {
  std::mt19937_64 random{1};
  Heap heap{4_MiB};
  heap.fill(0, 2_MiB);
  std::map<std::size_t, const Span*> blocks;
  for (int step = 0; step < 20'000; ++step) {
    if (random() % (step / 2000 % 2 == 0 ? 400 : 10) >= blocks.size()) {
      const Span* block = heap.take({min_alignment * (1 + random() % 8)}, 1);
      blocks[block->offset] = block;
    } else {
      const auto block = std::next(blocks.begin(), static_cast<std::ptrdiff_t>(random() % blocks.size()));
      heap.release(*heap.retire(block->first), {1, 1});
      blocks.erase(block);
    }

    const std::size_t offset = random() % (std::size_t{4_KiB} << random() % 11);
    const Span& span = heap.span_at(offset);
    ASSERT_TRUE(span.offset <= offset && offset < span.end()) << "step " << step;
    const auto above = blocks.upper_bound(offset);
    const bool in_block = above != blocks.begin() && offset < std::prev(above)->second->end();
    ASSERT_EQ(span.state == Span::State::live, in_block) << "step " << step;
  }
}

}  // namespace
}  // namespace tidemark::detail

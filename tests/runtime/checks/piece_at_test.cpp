#include <iterator>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "tidemark/units.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {
namespace {

TEST(PieceAt, AgreesWithAMapWhileTheHeapGrowsAndShrinks) {
  std::mt19937_64 random{1};
  Heap heap{4_MiB};
  heap.fill(0, 2_MiB);
  std::map<std::size_t, const Piece*> blocks;
  for (int step = 0; step < 20'000; ++step) {
    if (random() % (step / 2000 % 2 == 0 ? 400 : 10) >= blocks.size()) {
      const Piece* block = heap.take({grain * (1 + random() % 8)}, 1);
      blocks[block->offset] = block;
    } else {
      const auto block = std::next(blocks.begin(), static_cast<std::ptrdiff_t>(random() % blocks.size()));
      heap.release(*heap.retire(block->first), {1, 1});
      blocks.erase(block);
    }

    const std::size_t offset = random() % (std::size_t{4_KiB} << random() % 11);
    const Piece& piece = heap.piece_at(offset);
    ASSERT_TRUE(piece.offset <= offset && offset < piece.end()) << "step " << step;
    const auto above = blocks.upper_bound(offset);
    const bool in_block = above != blocks.begin() && offset < std::prev(above)->second->end();
    ASSERT_EQ(piece.state == Piece::State::live, in_block) << "step " << step;
  }
}

}  // namespace
}  // namespace tidemark::detail

#include "backends/cuda/copier/tiling.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda/kernels/loop_nest_of.hpp"

namespace tidemark::ops {
namespace {

constexpr int iterations = Transposition::iterations;
constexpr int block_warps = block_threads / warp_threads;

/// Its strides count words.
struct TiledAxis {
  Index extent;
  Index to_stride;
  Index from_stride;
  int side = 1;         ///< of a tile
  int tile_stride = 1;  ///< in shared memory
};

/// For a block that has whole warps on each of a few lines.
int length_of_lines(Index lines) { return static_cast<int>(block_warps / lines) * warp_threads * iterations; }

/// A thin tile has all of a short axis, whose length need not be a power of two.
void shape_thin(TiledAxis& shorter, TiledAxis& longer, int width) {
  shorter.side = static_cast<int>(shorter.extent);
  longer.side = length_of_lines(shorter.extent);
  // A warp that goes across the lines finds each in banks of its own.
  const int cell = std::max(width, bank_bytes);
  const auto cells = static_cast<int>(divide_up(warp_threads * bank_bytes / cell, shorter.side));
  shorter.tile_stride = longer.side + cells * cell / width;
}

/// Any other tile has sides that are powers of two, with rows of `best_row` words unless an axis is too short for that.
void shape_wide(TiledAxis& row, TiledAxis& column, int width, int words, int best_row) {
  const auto to_cover = [&](const TiledAxis& axis) {
    const Index side = std::clamp<Index>(axis.extent, words / block_threads, block_threads);
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(side)));
  };
  row.side = std::min(to_cover(row), std::max(best_row, words / to_cover(column)));
  column.side = words / row.side;
  // Each row is longer by a bank, so that a column lies in all the banks.
  column.tile_stride = row.side + std::max(bank_bytes / width, 1);
}

/// Square, but narrow words are read faster in longer rows. Columns that start anywhere are better long, and if tiles
/// overlap, the threads on each column must span a sector.
int best_row_for(const Transposition& plan, bool writes_whole_sectors) {
  if (writes_whole_sectors) return plan.width < 4 ? 128 : 64;
  return plan.reads_pairs && !plan.overlapping ? 64 : 32;
}

/// Of the lines that run `along` an axis, in the array that has that `stride`. A thread takes `lanes` words at once,
/// and all cover `words` at each turn.
Transposition::Sweep sweep_of(const TiledAxis& along, const TiledAxis& across, Index TiledAxis::* stride, int width,
                              int lanes, int words, bool moves_along) {
  const int threads_per_line = moves_along ? words / across.side : along.side;
  const int lines = words / threads_per_line;
  const int step = moves_along ? threads_per_line : lines;
  const TiledAxis& moved = moves_along ? along : across;
  return {.extent = along.extent,
          .side = along.side,
          .threads_per_line = Divisor{threads_per_line / lanes},
          .lines = lines,
          .moves_along = moves_along,
          .step = Divisor{step},
          .in_array = {along.*stride * width, across.*stride * width, moved.*stride * step * width},
          .in_tile = {along.tile_stride * width, across.tile_stride * width, moved.tile_stride * step * width}};
}

}  // namespace

std::optional<Transposition> plan_transposition(const View& from, const View& to, const Loops<2>& loops) {
  const std::size_t last = loops.extents.size() - 1;
  const auto axis_at = [&](std::size_t axis) {
    return TiledAxis{loops.extents[axis], loops.strides[0][axis], loops.strides[1][axis]};
  };
  TiledAxis row = axis_at(last - 1);
  TiledAxis column = axis_at(last);
  TiledAxis& shorter = row.extent < column.extent ? row : column;
  TiledAxis& longer = row.extent < column.extent ? column : row;
  const bool thin = shorter.extent <= block_warps && 2 * longer.extent >= length_of_lines(shorter.extent);
  const bool fills_a_quarter = 4 * row.extent * column.extent >= Index{block_threads} * iterations;
  if (!thin && (shorter.extent < block_warps || !fills_a_quarter)) return std::nullopt;

  const auto width = static_cast<int>(width_of(to));
  Dims read_strides = loops.strides[1];
  std::swap(read_strides[last - 1], read_strides[last]);
  const auto reads_in = [&](Index lanes) { return lies_in_packs(from, read_strides, lanes); };
  const auto writes_in = [&](Index lanes) { return lies_in_packs(to, loops.strides[0], lanes); };
  const Index sector = sector_bytes / width;

  // A tile of pairs is twice as large, so it takes longer axes to fill it.
  const bool suits_pairs = width == 2 && shorter.extent >= 16;
  const bool can_overlap = width > 2 ? !thin && column.extent > 128 : suits_pairs && column.extent > 512;
  Transposition made{.to = to.data, .from = from.data, .width = width};
  made.overlapping = can_overlap && column.to_stride == 1 && !writes_in(sector);
  made.reads_pairs = suits_pairs && row.extent % 2 == 0 && column.extent % 2 == 0 && reads_in(2) && writes_in(2);
  made.writes_pairs = made.reads_pairs || (suits_pairs && made.overlapping);
  const int read_lanes = made.reads_pairs ? 2 : 1;
  const int write_lanes = made.writes_pairs ? 2 : 1;

  if (thin) {
    shape_thin(shorter, longer, width);
  } else {
    shape_wide(row, column, width, block_threads * iterations * write_lanes, best_row_for(made, writes_in(sector)));
  }
  const int threads = row.side * column.side / (iterations * write_lanes);
  made.rows =
      sweep_of(row, column, &TiledAxis::from_stride, width, read_lanes, threads * read_lanes, row.side > block_threads);
  made.columns = sweep_of(column, row, &TiledAxis::to_stride, width, write_lanes, threads * write_lanes,
                          column.side > block_threads || made.overlapping);

  const auto enclose = [&](const TiledAxis& axis, Index step, Index along_row, Index along_column) {
    made.tiles.enclose(divide_up(axis.extent, step), {axis.to_stride * step * width, axis.from_stride * step * width,
                                                      along_row * step, along_column * step});
  };
  // Where rows start anywhere, neighbours along them share sectors, and should run while those are still in the cache.
  const bool rows_first = !reads_in(sector) && 2 * row.extent < column.extent;
  if (rows_first) enclose(row, row.side, 1, 0);
  enclose(column, column.side - (made.overlapping ? sector : 0), 0, 1);
  if (!rows_first) enclose(row, row.side, 1, 0);
  for (std::size_t axis = last - 1; axis-- > 0;) enclose(axis_at(axis), 1, 0, 0);
  return made;
}

}  // namespace tidemark::ops

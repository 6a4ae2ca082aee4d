// The copies that keep the type, which only need to know how wide it is.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cuda/copier/kernels.hpp"
#include "backends/cuda/kernels/kernel.cuh"

namespace tidemark::ops {
namespace {

template <class Word>
__global__ void __launch_bounds__(block_threads) move_words(const __grid_constant__ Move move) {
  const auto places = places_of_thread(move.nest);
  Word words[steps_per_thread];
#pragma unroll
  for (int i = 0; i < steps_per_thread; ++i) {
    words[i] = *reinterpret_cast<const Word*>(&move.pattern);
    if (move.from != nullptr) words[i] = static_cast<const Word*>(move.from)[places[i][1]];
  }
#pragma unroll
  for (int i = 0; i < steps_per_thread; ++i) {
    if (step_of_thread(i) < move.nest.size) static_cast<Word*>(move.to)[places[i][0]] = words[i];
  }
}

/// Where a thread starts a sweep, in which it takes `lanes` words at a time.
template <int lanes>
struct SweepPosition {
  __device__ explicit SweepPosition(const Transposition::Sweep& sweep)
      : line{sweep.threads_per_line.quotient(static_cast<int>(threadIdx.x))},
        index{(static_cast<int>(threadIdx.x) - line * static_cast<int>(sweep.threads_per_line.value())) * lanes} {}

  /// How long it stays within the tile's first `line_count` lines, and their first `length` words.
  __device__ int iterations_within(const Transposition::Sweep& sweep, int length, int line_count) const {
    if (line >= min(sweep.lines, line_count) || index > length - lanes) return 0;
    return sweep.step.quotient(sweep.moves_along ? length - lanes - index : line_count - 1 - line) + 1;
  }

  template <class Integer>
  __device__ Integer offset(const Transposition::Strides<Integer>& strides) const {
    return index * strides.word + line * strides.line;
  }

  int line;
  int index;
};

/// It reads in units of `Load`, and writes `lanes` words at a time.
template <class Word, class Load, int lanes>
__global__ void __launch_bounds__(block_threads, resident_blocks)
    transpose_words(const __grid_constant__ Transposition plan) {
  constexpr int width = sizeof(Word);
  constexpr int stores = Transposition::iterations;
  constexpr int loads = stores * lanes * width / sizeof(Load);
  // A tile's padding is at most a bank or a word for each thread.
  __shared__ alignas(Load) std::byte tile[(loads * sizeof(Load) + std::max(width, bank_bytes)) * block_threads];
  const Transposition::Sweep& rows = plan.rows;
  const Transposition::Sweep& columns = plan.columns;
  const auto [to_offset, from_offset, first_in_row, first_in_column] = locate(plan.tiles, blockIdx.x);
  const int row_length = static_cast<int>(min(rows.extent - first_in_row, Index{rows.side}));
  const int column_length = static_cast<int>(min(columns.extent - first_in_column, Index{columns.side}));

  const SweepPosition<sizeof(Load) / width> reader{rows};
  if (const int iterations = reader.iterations_within(rows, row_length, column_length); iterations > 0) {
    const std::byte* from = static_cast<const std::byte*>(plan.from) + from_offset + reader.offset(rows.in_array);
    Load loaded[loads] = {};
#pragma unroll
    for (int iteration = 0; iteration < loads; ++iteration, from += rows.in_array.iteration) {
      if (iteration < iterations) loaded[iteration] = *reinterpret_cast<const Load*>(from);
    }
#pragma unroll
    for (int iteration = 0; iteration < loads; ++iteration) {
      reinterpret_cast<Load&>(tile[reader.offset(rows.in_tile) + iteration * rows.in_tile.iteration]) =
          loaded[iteration];
    }
  }
  __syncthreads();

  SweepPosition<lanes> writer{columns};
  std::byte* const corner = static_cast<std::byte*>(plan.to) + to_offset;
  const auto word_at = [&](int line_offset, int index) {
    return reinterpret_cast<const Word&>(tile[line_offset + index * columns.in_tile.word]);
  };
  bool skips_a_turn = false;
  if (plan.overlapping) {
    Word* const column = reinterpret_cast<Word*>(corner + writer.line * columns.in_array.line);
    if (lanes * width > sizeof(Load) && writer.index == 0 && writer.line < row_length) {
      // Either end of the column may be half of a pair.
      const int line_offset = writer.line * columns.in_tile.line;
      const int last = column_length - 1;
      if (first_in_column == 0) column[0] = word_at(line_offset, 0);
      if (first_in_column + column_length == columns.extent) column[last] = word_at(line_offset, last);
    }
    // The threads move back to where a sector starts. That sector is the previous tile's, if there is one.
    const bool in_first_sector = writer.index * width < sector_bytes;
    writer.index -= static_cast<int>(reinterpret_cast<std::uintptr_t>(column) % sector_bytes / width);
    skips_a_turn = first_in_column == 0 ? writer.index < 0 : in_first_sector;
  }
  const int iterations = writer.iterations_within(columns, column_length, row_length);
  if (iterations == 0) return;

  Pack<Word, lanes> packs[stores] = {};
#pragma unroll
  for (int iteration = 0; iteration < stores; ++iteration) {
    if (iteration == 0 && skips_a_turn) continue;
    const int offset = writer.offset(columns.in_tile) + iteration * columns.in_tile.iteration;
    for (int lane = 0; lane < lanes; ++lane) packs[iteration].lane[lane] = word_at(offset, lane);
  }
  // Or the compiler moves each of those loads into its store's branch, and there works out its address afresh.
  __syncwarp();
  std::byte* to = corner + writer.offset(columns.in_array);
#pragma unroll
  for (int iteration = 0; iteration < stores; ++iteration, to += columns.in_array.iteration) {
    if (iteration < iterations && !(iteration == 0 && skips_a_turn))
      *reinterpret_cast<Pack<Word, lanes>*>(to) = packs[iteration];
  }
}

/// Calls `visit` with an unsigned integer of `width` bytes.
template <class Visit>
cudaError_t with_word(Index width, Visit visit) {
  if (width == 1) return visit(std::uint8_t{});
  if (width == 2) return visit(std::uint16_t{});
  return width == 4 ? visit(std::uint32_t{}) : visit(std::uint64_t{});
}

}  // namespace

cudaError_t start_kernel(const Move& move, cudaStream_t stream) {
  const auto start_with = [&](auto word) {
    return start(move_words<decltype(word)>, blocks_for(move.nest.size), move, stream);
  };
  return move.width == widest_access ? start_with(uint4{}) : with_word(move.width, start_with);
}

cudaError_t start_kernel(const Transposition& transposition, cudaStream_t stream) {
  const auto start_with = [&](auto* kernel) { return start(kernel, transposition.tiles.size, transposition, stream); };
  if (transposition.reads_pairs) return start_with(transpose_words<std::uint16_t, std::uint32_t, 2>);
  if (transposition.writes_pairs) return start_with(transpose_words<std::uint16_t, std::uint16_t, 2>);
  return with_word(transposition.width, [&]<class Word>(Word) { return start_with(transpose_words<Word, Word, 1>); });
}

}  // namespace tidemark::ops

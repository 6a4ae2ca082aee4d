// The copies that keep the type, which only need to know how wide it is.

#include <cstdint>

#include "cuda/copier/kernels.hpp"
#include "cuda/kernels/kernel.cuh"

namespace tidemark::ops {
namespace {

template <class Word>
__global__ void __launch_bounds__(block_threads) move_words(const __grid_constant__ Move move) {
  Word words[steps_per_thread];
  Index places[steps_per_thread];
#pragma unroll
  for (int i = 0; i < steps_per_thread; ++i) {
    if (step_of_thread(i) >= move.nest.size) break;
    const auto [to, from] = locate(move.nest, step_of_thread(i));
    places[i] = to;
    words[i] = *reinterpret_cast<const Word*>(&move.pattern);
    if (move.from != nullptr) words[i] = static_cast<const Word*>(move.from)[from];
  }
#pragma unroll
  for (int i = 0; i < steps_per_thread; ++i) {
    if (step_of_thread(i) < move.nest.size) static_cast<Word*>(move.to)[places[i]] = words[i];
  }
}

/// A thread's share of a tile, as the block sweeps it line by line: one index along the lines, in every so many of
/// them.
struct Sweep {
  __device__ Sweep(const Transposition::Axis& along, Index first_along, const Transposition::Axis& across,
                   Index first_across)
      : index{static_cast<int>(threadIdx.x) & ((1 << along.tile_shift) - 1)},
        line{static_cast<int>(threadIdx.x) >> along.tile_shift},
        line_step{block_threads >> along.tile_shift},
        lines_left{first_along + index < along.extent
                       ? static_cast<int>(min(across.extent - first_across, Index{block_threads})) - line
                       : 0} {}

  __device__ bool reaches(int turn) const { return turn * line_step < lines_left; }

  int index;
  int line;
  int line_step;
  int lines_left;
};

template <class Word>
__global__ void __launch_bounds__(block_threads) transpose_words(const __grid_constant__ Transposition plan) {
  constexpr int turns = Transposition::tile_words / block_threads;
  // Each row is longer by a bank, so that a column lies in all the banks.
  constexpr int padding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;
  __shared__ Word tile[Transposition::tile_words + padding * block_threads];
  const int pitch = (1 << plan.row.tile_shift) + padding;
  const auto [to_offset, from_offset, first_in_row, first_in_column] = locate(plan.tiles, blockIdx.x);

  const Sweep rows{plan.row, first_in_row, plan.column, first_in_column};
  const Word* from = static_cast<const Word*>(plan.from) + from_offset + rows.index * plan.row.from_stride +
                     rows.line * plan.column.from_stride;
  Word words[turns] = {};
#pragma unroll
  for (int turn = 0; turn < turns; ++turn, from += rows.line_step * plan.column.from_stride) {
    if (rows.reaches(turn)) words[turn] = *from;
  }
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) tile[(rows.line + turn * rows.line_step) * pitch + rows.index] = words[turn];
  __syncthreads();

  const Sweep columns{plan.column, first_in_column, plan.row, first_in_row};
  Word* to = static_cast<Word*>(plan.to) + to_offset + columns.index * plan.column.to_stride +
             columns.line * plan.row.to_stride;
#pragma unroll
  for (int turn = 0; turn < turns; ++turn, to += columns.line_step * plan.row.to_stride) {
    const Word word = tile[columns.index * pitch + columns.line + turn * columns.line_step];
    if (columns.reaches(turn)) *to = word;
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
  return with_word(transposition.width, [&](auto word) {
    return start(transpose_words<decltype(word)>, transposition.tiles.size, transposition, stream);
  });
}

}  // namespace tidemark::ops

// The copies that keep the type, which only need to know how wide it is.

#include <cstdint>

#include "cuda/copier/kernels.hpp"
#include "cuda/kernels/kernel.cuh"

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

/// A thread's share of a tile, as the block sweeps it line by line: `lanes` words, of every so many lines.
template <int lanes>
struct Sweep {
  __device__ Sweep(const Transposition::Axis& along, Index first_along, const Transposition::Axis& across,
                   Index first_across)
      : index{static_cast<int>(threadIdx.x) * lanes & ((1 << along.tile_shift) - 1)},
        line{static_cast<int>(threadIdx.x) * lanes >> along.tile_shift},
        line_step{block_threads * lanes >> along.tile_shift},
        lines_left{first_along + index < along.extent
                       ? static_cast<int>(min(across.extent - first_across, Index{block_threads})) - line
                       : 0} {}

  __device__ bool reaches(int turn) const { return turn * line_step < lines_left; }

  int index;
  int line;
  int line_step;
  int lines_left;
};

/// Memory is read and written in units of `Access`.
template <class Word, class Access>
__global__ void __launch_bounds__(block_threads) transpose_words(const __grid_constant__ Transposition plan) {
  constexpr int lanes = sizeof(Access) / sizeof(Word);
  constexpr int turns = Transposition::tile_accesses / block_threads;
  // Each row is longer by a bank, so that a column lies in all the banks.
  constexpr int padding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;
  __shared__ alignas(Access) Word tile[Transposition::tile_accesses * lanes + padding * block_threads];
  const int pitch = (1 << plan.row.tile_shift) + padding;
  const auto [to_offset, from_offset, first_in_row, first_in_column] = locate(plan.tiles, blockIdx.x);

  const Sweep<lanes> rows{plan.row, first_in_row, plan.column, first_in_column};
  const Word* from = static_cast<const Word*>(plan.from) + from_offset + rows.index * plan.row.from_stride +
                     rows.line * plan.column.from_stride;
  Access loaded[turns] = {};
#pragma unroll
  for (int turn = 0; turn < turns; ++turn, from += rows.line_step * plan.column.from_stride) {
    if (rows.reaches(turn)) loaded[turn] = *reinterpret_cast<const Access*>(from);
  }
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    reinterpret_cast<Access&>(tile[(rows.line + turn * rows.line_step) * pitch + rows.index]) = loaded[turn];
  }
  __syncthreads();

  const Sweep<lanes> columns{plan.column, first_in_column, plan.row, first_in_row};
  Word* to = static_cast<Word*>(plan.to) + to_offset + columns.index * plan.column.to_stride +
             columns.line * plan.row.to_stride;
#pragma unroll
  for (int turn = 0; turn < turns; ++turn, to += columns.line_step * plan.row.to_stride) {
    Pack<Word, lanes> pack;
    for (int lane = 0; lane < lanes; ++lane) {
      pack.lane[lane] = tile[(columns.index + lane) * pitch + columns.line + turn * columns.line_step];
    }
    if (columns.reaches(turn)) *reinterpret_cast<Pack<Word, lanes>*>(to) = pack;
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
  const auto start_with = [&]<class Word, class Access>(Word, Access) {
    return start(transpose_words<Word, Access>, transposition.tiles.size, transposition, stream);
  };
  if (transposition.in_pairs) return start_with(std::uint16_t{}, std::uint32_t{});
  return with_word(transposition.width, [&](auto word) { return start_with(word, word); });
}

}  // namespace tidemark::ops

#pragma once

#include <cstdint>
#include <optional>

#include "tidemark/api.hpp"

namespace tidemark::run {

/// A process's place in a job of torchrun's, MPI's or Slurm's.
struct Rank {
  std::uint32_t number = 0;
  std::optional<std::uint32_t> job_size;

  /// Whether the job is known to have no other.
  bool is_alone() const { return number == 0 && job_size == 1U; }
};

/// From the variables as they are now. One that is no number counts as unset, as it may mean something else.
TIDEMARK_API std::optional<Rank> rank_from_environment();

/// Reads the variables for `noted_rank`. Tidemark's own threads must not, as the program may be setting one.
void note_rank();
std::optional<std::uint32_t> noted_rank() noexcept;

}  // namespace tidemark::run

#include "base/rank.hpp"

#include <array>
#include <atomic>
#include <charconv>
#include <string>

#include "tidemark/environment.hpp"

namespace tidemark::run {
namespace {

struct Convention {
  const char* rank;
  const char* size;
};

constexpr const char* slurm_rank = "SLURM_PROCID";

/// The innermost launcher first: Slurm may start mpirun or torchrun, whose processes inherit its variables.
constexpr std::array conventions{
    Convention{"RANK", "WORLD_SIZE"},
    Convention{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    Convention{"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    Convention{"PMI_RANK", "PMI_SIZE"},
    Convention{"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    Convention{slurm_rank, "SLURM_STEP_NUM_TASKS"},
};

constinit std::atomic<std::int64_t> rank_as_noted{-1};

std::optional<std::uint32_t> number_in(const char* variable) {
  const std::string text = environment_text(variable).value_or("");
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{number} : std::nullopt;
}

/// Slurm calls such a script rank 0, though it is no task of a step.
bool is_batch_script() { return environment_text("SLURM_JOB_ID") && !environment_text("SLURM_STEP_ID"); }

}  // namespace

std::optional<Rank> rank_from_environment() {
  for (const auto& [rank, size] : conventions) {
    const std::optional<std::uint32_t> number = number_in(rank);
    if (!number || (rank == slurm_rank && number == 0U && is_batch_script())) continue;
    return Rank{.number = *number, .job_size = number_in(size)};
  }
  return std::nullopt;
}

void note_rank() {
  const std::optional<Rank> rank = rank_from_environment();
  rank_as_noted = rank ? std::int64_t{rank->number} : -1;
}

std::optional<std::uint32_t> noted_rank() noexcept {
  const std::int64_t rank = rank_as_noted;
  return rank < 0 ? std::nullopt : std::optional{static_cast<std::uint32_t>(rank)};
}

}  // namespace tidemark::run

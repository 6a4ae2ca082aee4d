#include "backends/cuda/convolution/convolver.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "backends/cuda/convolution/tuner.hpp"
#include "backends/cuda/cudnn.hpp"

namespace tidemark::ops::convolution {
namespace {

/// How many of each library's suggestions are timed.
constexpr std::size_t tuning_breadth = 8;

dnn::CacheKey key_of(const Problem& problem) {
  const dnn::Convolution& how = problem.how;
  const Clamp clamp = problem.epilogue.value_or(Clamp{});
  return dnn::CacheKey{problem.direction,
                       problem.type,
                       problem.channels,
                       problem.x,
                       problem.w,
                       how.padding,
                       how.stride,
                       how.dilation,
                       how.flipped,
                       problem.epilogue.has_value(),
                       clamp.low,
                       clamp.high,
                       problem.tf32,
                       problem.deterministic,
                       problem.scratch_limit};
}

/// The names of the algorithms that have proved fastest in this process. A plan belongs to one stream's handles, but
/// with these the other streams need not time it again, and can capture it.
class Winners {
 public:
  /// Empty if there is none.
  static std::string find(Queue& queue, const dnn::CacheKey& key) {
    const std::scoped_lock lock{all.mutex};
    return entry(queue, key);
  }
  static void add(Queue& queue, const dnn::CacheKey& key, const std::string& name) {
    const std::scoped_lock lock{all.mutex};
    entry(queue, key) = name;
  }

 private:
  struct All {
    std::mutex mutex;
    std::map<std::string, dnn::BoundedCache<std::string>> by_model;
  };

  static std::string& entry(Queue& queue, const dnn::CacheKey& key) {
    auto& names = all.by_model.try_emplace(queue.device().info().model, "dnn_tunings", 4096).first->second;
    return names.get(queue, key, [] { return std::string{}; });
  }

  static inline All& all = *new All;
};

}  // namespace

Convolver::Convolver(Queue& queue, Provider& provider)
    : queue_{queue},
      copier_{provider.copier()},
      handle_{queue, "cudnn_handles", [] { return new Pooled; }},
      pooled_{*handle_} {
  TIDEMARK_VENDOR(cudnnSetStream, pooled_.libraries.cudnn, native_stream(queue));
}

void Convolver::run(const Problem& problem, Operands operands) {
  operands.stream = native_stream(queue_);
  operands.copier = &copier_;
  const dnn::CacheKey key = key_of(problem);
  const auto choose_within = [&](std::size_t most_scratch) {
    Choice made = choose(problem, key, operands, most_scratch);
    queue_.restart_timing();
    return made;
  };
  Choice& choice = pooled_.choices.get(queue_, key, [&] { return choose_within(problem.scratch_limit); });
  if (!choice.is_final && !queue_.is_captured()) [[unlikely]] {
    choice = choose_within(problem.scratch_limit);
  }

  while (true) {
    const std::size_t wanted = choice.algorithm.scratch_bytes;
    try {
      operands.scratch = queue_.shared_scratch(wanted);
      break;
    } catch (const OutOfMemory&) {
      if (problem.deterministic) throw;
      // It was chosen when there was more room, or the room is that of a workspace that may not overflow.
      Choice smaller = choose_within(wanted / 2);
      if (smaller.algorithm.scratch_bytes >= wanted) throw;
      choice = std::move(smaller);
    }
  }
  if (queue_.is_captured() && !std::exchange(choice.is_in_graph, true)) pooled_.in_graphs.push_back(choice.algorithm);
  choice.algorithm.run(operands);
}

Algorithm Convolver::favourite(const Problem& problem) const {
  const Algorithms algorithms = algorithms_for(problem, pooled_.libraries, 1);
  const auto found = std::ranges::find(algorithms, false, &Algorithm::may_hide_nan);
  if (found != algorithms.end()) return *found;
  throw SystemError{
      fmt::format("cuDNN has no {}algorithm for {}{} and a filter of {} within a scratch_limit of {} bytes",
                  problem.deterministic ? "deterministic " : "", to_string(problem.type), to_string(problem.x),
                  to_string(problem.w), problem.scratch_limit)};
}

Convolver::Choice Convolver::choose(const Problem& problem, const dnn::CacheKey& key, const Operands& operands,
                                    std::size_t most_scratch) {
  if (problem.deterministic) return {favourite(problem)};

  // Speed is not worth a spill or an OOM, nor scratch memory that is out of all proportion to the operands.
  Problem frugal = problem;
  const std::size_t operand_bytes = problem.bytes(problem.x) + problem.bytes(problem.w) + problem.bytes(problem.y);
  frugal.scratch_limit = std::min({most_scratch, queue_.room(), 4 * operand_bytes + 128_MiB});
  const Algorithms algorithms = algorithms_for(frugal, pooled_.libraries, tuning_breadth);
  const auto known = std::ranges::find(algorithms, Winners::find(queue_, key), &Algorithm::name);
  if (known != algorithms.end()) return {*known};

  const auto first = std::ranges::find(algorithms, false, &Algorithm::may_hide_nan);
  if (first == algorithms.end()) return {favourite(problem)};
  if (queue_.is_captured()) return {*first, false};

  const Algorithm* const winner = algorithms.size() > 1 ? fastest(algorithms, problem, operands, queue_) : nullptr;
  if (winner == nullptr) return {*first};
  Winners::add(queue_, key, winner->name);
  return {*winner};
}

}  // namespace tidemark::ops::convolution

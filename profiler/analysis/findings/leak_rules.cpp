#include "analysis/findings/leak_rules.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "tidemark/recording/overflow.hpp"

#include "analysis/findings/stack_clues.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

constexpr auto libraries_with_caches =
    std::to_array<std::string_view>({"libc10_cuda", "xla_cuda_plugin", "libtensorflow_framework"});
/// By the start of their names. Programs make one of their handles for each thread.
constexpr auto libraries_with_handles =
    std::to_array<std::string_view>({"libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse"});

/// A path with this many temporaries for each stair is work in itself, whatever else the loop does.
constexpr std::uint64_t allocations_of_real_work = 16;
/// So is a loop with this many downloads between two stairs, if it may replay a graph, which allocates nothing.
constexpr std::uint64_t downloads_of_real_work = 4;
/// With no other sign of a loop, it takes this many blocks.
constexpr std::uint64_t min_lone_blocks = 8;
/// Numba frees dead arrays only once it has ten, beside the few that the loop still uses.
constexpr std::uint64_t numbas_deferred_blocks = 13;
/// Creating a cuBLAS handle allocates three blocks.
constexpr std::uint64_t most_blocks_of_a_handle = 4;
constexpr std::size_t most_threads_of_a_pool = 128;

constexpr std::string_view like_a_cache = "it stopped growing while its loop went on, as a full cache or queue does";
constexpr std::string_view like_loading = "it grew before the program's later work, as when a data set is prepared";
constexpr std::string_view like_only_loading = "no other work came with it or after it, so it may be loading";
constexpr std::string_view like_a_kv_cache = "it grew as a KV cache does during one request";
constexpr std::string_view like_larger_inputs =
    "one block kept being replaced by a larger one, as when inputs get longer";
constexpr std::string_view like_one_result = "it grew within one call of `generate`, which returned it";
constexpr std::string_view like_deferred_frees = "Numba frees dead arrays only several at a time";
constexpr std::string_view like_a_thread_pool =
    "it grew by a few blocks for each thread, as when a pool makes its handles";

/// What the rules ask of one path.
struct Suspect {
  const Staircase& staircase;
  const Staircase::Context& context;
  const Trend& trend;
  const Origin& origin;
  const HeapFigures& heap;
  const HeapModel& model;
  bool has_twin;  ///< whether another block grows to the very same size, as a cache's values do beside its keys

  bool is_in_a_model() const { return origin.category == Category::activations; }
  bool is_sampled() const { return heap.heap.role == Heap::Role::sampled_cache; }
  bool has_own_work() const {
    return staircase.allocations / trend.rises >= allocations_of_real_work ||
           context.downloads / std::max<std::uint64_t>(trend.rises - 1, 1) >= downloads_of_real_work;
  }
  bool is_released() const { return staircase.bytes_at_exit < trend.bytes / 2; }

  /// For memory with no sign of the work around it, only the time shows whether the program went on without it.
  bool lasts_to_the_end() const {
    return model.exit_began().value_or(model.time()) - trend.when.end <= trend.when.end - trend.when.begin;
  }
};

/// Nothing for what is no leak, an empty text for a leak, and otherwise the doubt.
using Ruling = std::optional<std::string_view>;
constexpr std::string_view certain_leak;

/// A tensor that larger ones keep replacing is also what longer inputs make, and what decoding does to its tokens and
/// its KV cache.
Ruling rule_on_replacement(const Suspect& suspect) {
  const std::optional<bool> joins = is_python(suspect.origin) ? concatenates(suspect.model, suspect.origin.id) : true;
  if (!joins.value_or(true) || suspect.trend.bytes < suspect.heap.peak_requested / 100) return std::nullopt;
  if (!joins) return suspect.is_released() ? Ruling{} : like_larger_inputs;
  if (suspect.trend.steps > 0) return certain_leak;
  if (suspect.context.is_released_early) return std::nullopt;
  const bool has_started_afresh = suspect.staircase.longest_life >= min_stairs;
  if (suspect.is_in_a_model() || suspect.has_twin || has_started_afresh)
    return suspect.is_released() ? Ruling{} : like_a_kv_cache;
  // A library's own loop, such as `generate`, lets go of such a tensor as it returns.
  const bool is_a_librarys = is_python(suspect.origin) && !user_concatenates(suspect.model, suspect.origin.id);
  return is_a_librarys && suspect.is_released() ? Ruling{} : certain_leak;
}

/// A loop that frees nothing is loading or copying a model, unless it makes one and the same result again and again.
Ruling rule_on_lone_growth(const Suspect& suspect) {
  const auto& [staircase, context, trend, origin, heap, model, has_twin] = suspect;
  if (context.precedes_a_loop || model.steps() > 0 || trend.blocks < min_lone_blocks) return std::nullopt;
  if (heap.heap.from_driver && !suspect.lasts_to_the_end()) return std::nullopt;
  // A framework's snapshot ends with no exit, and a program that links the allocator does not announce its own.
  const bool has_exited = model.exit_began() || (model.ended() && heap.heap.role == Heap::Role::allocator);
  const bool is_uploaded = context.uploads >= trend.rises / 2;
  const bool is_partly_freed = staircase.bytes_at_exit != 0 && staircase.bytes_at_exit < trend.bytes;
  if (is_partly_freed || is_comprehension(model, origin.id)) return std::nullopt;
  return has_exited && trend.has_one_size && !is_uploaded ? certain_leak : like_only_loading;
}

/// An early loop leaks if it does more than convert what it keeps.
Ruling rule_on_early_growth(const Suspect& suspect) {
  const bool does_work = suspect.context.companions >= 2 || suspect.is_in_a_model() || suspect.has_own_work() ||
                         suspect.origin.scope != ScopeId{};
  return does_work && !suspect.context.precedes_steps ? certain_leak : like_loading;
}

/// Samples miss most temporaries. A line that replaces some results while it keeps others is a loop's step all the
/// same.
Ruling rule_on_samples(const Suspect& suspect) {
  // Only memory that is in no array has a label. It rises while the host queues work ahead of the device.
  if (suspect.origin.label != TextId{} && suspect.is_released()) return std::nullopt;
  const bool carries_state = 2 * suspect.staircase.allocations >= 3 * suspect.staircase.stairs.back().rank;
  return !suspect.context.precedes_a_loop && (carries_state || suspect.lasts_to_the_end()) ? certain_leak
                                                                                           : like_loading;
}

bool is_a_handle_for_each_thread(const Suspect& suspect) {
  const std::string_view library = suspect.model.text(suspect.origin.label);
  const auto is_it = [library](std::string_view name) { return library.starts_with(name); };
  if (!suspect.heap.heap.from_driver || std::ranges::none_of(libraries_with_handles, is_it)) return false;
  const std::size_t threads = threads_of(suspect.model, suspect.staircase.origins).size();
  return threads > 1 && threads <= most_threads_of_a_pool && suspect.trend.blocks <= threads * most_blocks_of_a_handle;
}

Ruling rule_on(const Suspect& suspect) {
  const Staircase::Context& context = suspect.context;
  if (suspect.is_sampled()) return rule_on_samples(suspect);
  if (context.is_outlasted || suspect.trend.has_filled) return suspect.is_released() ? Ruling{} : like_a_cache;
  if (suspect.trend.replaces) return rule_on_replacement(suspect);
  if (suspect.trend.blocks <= numbas_deferred_blocks && is_in_numba(suspect.model, suspect.origin.id))
    return like_deferred_frees;
  // Whatever else it is, no memory should pile up from one training step to the next.
  if (suspect.trend.steps > 0) return certain_leak;
  if (suspect.staircase.is_model_state || context.captures_graphs || context.is_released_early) return std::nullopt;
  if (context.is_in_one_call && is_in_generate(suspect.model, suspect.origin.id))
    return suspect.is_released() ? Ruling{} : like_one_result;
  if (context.companions == 0 && !suspect.has_own_work() && !suspect.is_in_a_model())
    return rule_on_lone_growth(suspect);
  return context.precedes_a_loop || context.precedes_steps ? rule_on_early_growth(suspect) : certain_leak;
}

}  // namespace

std::set<std::uint32_t> threads_of(const HeapModel& model, std::span<const OriginId> origins) {
  std::set<std::uint32_t> threads;
  for (const OriginId origin : origins) threads.insert(model.origin(origin).thread);
  return threads;
}

bool is_unwatched_reserve(const HeapModel& model, HeapId heap, OriginId origin) {
  const HeapFigures& figures = model.heaps()[index_of(heap)];
  // The same library may take each tensor from the driver, and then frees most of them.
  return figures.heap.from_driver && figures.heap.kind == MemoryKind::device &&
         figures.frees <= figures.allocations / 2 &&
         std::ranges::count(libraries_with_caches, model.text(model.origin(origin).label)) != 0;
}

std::vector<Verdict> judge(std::span<const Staircase> staircases, const HeapModel& model) {
  const HostCopies host_copies{model};
  std::vector<Verdict> growing;
  std::map<std::uint64_t, std::uint64_t> replaced_blocks;  // by the level of their path
  for (const Staircase& staircase : staircases) {
    // A running program's history may have moved on since the model was taken.
    if (index_of(staircase.heap) >= model.heaps().size()) continue;
    const Origin& origin = model.origin(staircase.origins.back());
    if (is_unwatched_reserve(model, staircase.heap, origin.id) || host_copies.includes(staircase.heap, origin.id))
      continue;
    if (const std::optional<Trend> trend = find_trend(staircase, is_mixed(origin))) {
      growing.push_back({&staircase, *trend});
      if (trend->replaces) replaced_blocks[staircase.stairs.back().bytes] += trend->blocks;
    }
  }

  std::vector<Verdict> verdicts;
  for (const auto& [staircase, trend, no_doubt] : growing) {
    const Suspect suspect{*staircase,
                          staircase->context,
                          trend,
                          model.origin(staircase->origins.back()),
                          model.heaps()[index_of(staircase->heap)],
                          model,
                          replaced_blocks[staircase->stairs.back().bytes] >= 2};
    Ruling doubt = rule_on(suspect);
    if (doubt == certain_leak && is_a_handle_for_each_thread(suspect)) doubt = like_a_thread_pool;
    if (doubt) verdicts.push_back({staircase, trend, *doubt});
  }
  return verdicts;
}

}  // namespace tidemark::recording

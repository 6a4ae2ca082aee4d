#include "cases.hpp"

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sched.h>
#include <unistd.h>

#include "tidemark/call_stats.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/recording/source.hpp"

#include "case.hpp"
#include "tidemark_contender.hpp"

namespace tidemark::bench {
namespace {

using namespace std::chrono_literals;

/// Plays a trace through a contender, and frees what it leaves live before the next pass and at the end.
class Passes {
 public:
  Passes(Contender& contender, const replay::Trace& trace)
      : contender_{contender}, trace_{trace}, blocks_(trace.slots) {}
  Passes(const Passes&) = delete;
  Passes& operator=(const Passes&) = delete;
  ~Passes() { free_live_blocks(); }

  /// Returns the seconds that the events took. Not inlined, so that every contender runs the same machine code.
  [[gnu::noinline]] double play() {
    free_live_blocks();
    const Clock::time_point start = Clock::now();
    for (const replay::Event& event : trace_.events) {
      Block& block = blocks_[event.slot];
      switch (event.action) {
        case replay::Action::allocate:
          block = {.data = contender_.allocate(event.bytes, event.stream), .stream = event.stream};
          break;
        case replay::Action::free:
          contender_.free(std::exchange(block.data, nullptr), event.stream);
          break;
        case replay::Action::free_elsewhere:
          contender_.free_elsewhere(std::exchange(block.data, nullptr), event.stream);
          break;
      }
    }
    return seconds_since(start);
  }

  /// Plays a pass for each iteration, and returns their mean time in seconds.
  double measure(benchmark::State& state) {
    double total = 0;
    for ([[maybe_unused]] auto iteration : state) {
      const double seconds = play();
      state.SetIterationTime(seconds);
      total += seconds;
    }
    return total / static_cast<double>(state.iterations());
  }

 private:
  struct Block {
    void* data = nullptr;
    std::size_t stream = 0;
  };

  void free_live_blocks() {
    for (Block& block : blocks_) {
      if (block.data != nullptr) contender_.free(std::exchange(block.data, nullptr), block.stream);
    }
  }

  Contender& contender_;
  const replay::Trace& trace_;
  std::vector<Block> blocks_;
};

/// Moves the calling thread to the `index`th of the CPUs that it may use. Left alone, a scheduler can keep young
/// threads on their parent's CPU for longer than the whole case, and then nothing contends.
void move_to_cpu(std::size_t index) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  std::vector<std::size_t> allowed;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) allowed.push_back(cpu);
  }
  CPU_ZERO(&cpus);
  CPU_SET(allowed[index % allowed.size()], &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

std::uint64_t count_pairs_until(Clock::time_point deadline, Contender& contender, std::size_t stream) {
  // From 1, as the parent may be on the first CPU and still has threads to start.
  move_to_cpu(1 + stream);
  std::uint64_t pairs = 0;
  while (pairs % 256 != 0 || Clock::now() < deadline) {
    contender.free(contender.allocate(4_KiB, stream), stream);
    ++pairs;
  }
  return pairs;
}

}  // namespace

void replay_trace(benchmark::State& state, const MakeContender& make, const replay::Trace& trace) {
  const std::unique_ptr<Contender> contender = make(trace.streams);
  Passes passes{*contender, trace};
  state.counters["cold_ms"] = 1e3 * passes.play();
  passes.play();

  const std::uint64_t calls_before = calls_on_this_thread(CallKind::driver);
  passes.play();
  // The peers do not go through the seam, so nothing is known of their calls.
  if (dynamic_cast<TidemarkContender*>(contender.get()) != nullptr) {
    state.counters["third_pass_driver_calls"] =
        static_cast<double>(calls_on_this_thread(CallKind::driver) - calls_before);
  }

  state.counters["ns_per_event"] = 1e9 * passes.measure(state) / static_cast<double>(trace.events.size());
  state.counters["reserved_over_live"] =
      static_cast<double>(contender->peak_reserved()) / static_cast<double>(trace.peak_live_bytes);
}

void replay_under_limit(benchmark::State& state, const replay::Trace& trace) {
  const std::size_t limit = trace.peak_live_bytes + (trace.peak_live_bytes / 50) + 32_MiB;
  TidemarkContender contender{current_device(), trace.streams, {.limit = limit}};
  Passes passes{contender, trace};
  state.counters["cold_ms"] = 1e3 * passes.play();
  state.counters["pass_ms"] = 1e3 * passes.measure(state);
  state.counters["remapped_pages"] = static_cast<double>(contender.stats().remapped_pages);
}

void replay_in_least_memory(benchmark::State& state, const MakeContender& make, const replay::Trace& trace) {
  std::string refusal = "the contender takes no limit";
  for (const double factor : {1.01, 1.02, 1.03, 1.05, 1.08, 1.12, 1.2}) {
    const std::unique_ptr<Contender> contender = make(trace.streams);
    if (!contender->limit_to(static_cast<std::size_t>(factor * static_cast<double>(trace.peak_live_bytes)))) break;
    Passes passes{*contender, trace};
    try {
      passes.play();
      const double seconds = passes.play();
      for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(seconds);
      state.counters["pass_ms"] = 1e3 * seconds;
      state.counters["limit_over_live"] = factor;
      return;
    } catch (const std::exception& error) {
      refusal = error.what();
    }
  }
  throw std::runtime_error{refusal};
}

void replay_recorded(benchmark::State& state, const replay::Trace& trace) {
  constexpr std::size_t sustained_events = 4'000'000;
  const std::string path =
      std::filesystem::temp_directory_path() / ("tidemark-benchmark-" + std::to_string(getpid()) + ".tidemark");
  {
    const Profiler profiler{{.record = path, .stacks = false}};
    TidemarkContender contender{current_device(), trace.streams};
    Passes passes{contender, trace};
    for (std::size_t events = 0; events < sustained_events; events += trace.events.size() + 1) passes.play();
    state.counters["ns_per_event"] = 1e9 * passes.measure(state) / static_cast<double>(trace.events.size());
  }
  const recording::Source recording{path};
  recording.wait_until_ready();
  state.counters["dropped_events"] = static_cast<double>(recording.history().latest()->dropped());
  std::filesystem::remove(path);
}

// Google Benchmark's own threads each run a fixed count, and the last to finish would run uncontended.
void small_pairs(benchmark::State& state, const MakeContender& make) {
  const auto threads = static_cast<std::size_t>(state.range());
  const std::unique_ptr<Contender> contender = make(threads);
  for (std::size_t stream = 0; stream < threads; ++stream) contender->free(contender->allocate(4_KiB, stream), stream);

  std::uint64_t pairs = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const Clock::time_point start = Clock::now();
    std::vector<std::future<std::uint64_t>> workers(threads);
    for (std::size_t stream = 0; stream < threads; ++stream) {
      workers[stream] = std::async(std::launch::async, count_pairs_until, start + 200ms, std::ref(*contender), stream);
    }
    for (std::future<std::uint64_t>& worker : workers) pairs += worker.get();
    state.SetIterationTime(seconds_since(start));
  }
  state.counters["pairs_per_second"] = {static_cast<double>(pairs), benchmark::Counter::kIsRate};
}

void among_holes(benchmark::State& state, std::size_t smallest, std::size_t sizes) {
  const auto holes = static_cast<std::size_t>(state.range());
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): every run asks for the same sizes

  // Every other block is freed. Then a few holes at a time are filled and emptied again.
  replay::Trace fragment{.slots = 2 * holes};
  for (std::uint32_t slot = 0; slot < 2 * holes; ++slot) {
    fragment.events.push_back({.bytes = smallest + (random() % sizes * 512), .slot = slot});
  }
  for (std::uint32_t slot = 0; slot < 2 * holes; slot += 2) {
    fragment.events.push_back({.slot = slot, .action = replay::Action::free});
  }
  replay::Trace churn{.slots = 8};
  while (churn.events.size() < 100'000) {
    const std::size_t first = random();
    for (std::uint32_t slot = 0; slot < churn.slots; ++slot) {
      churn.events.push_back({.bytes = fragment.events[2 * ((first + slot) % holes)].bytes, .slot = slot});
    }
    for (std::uint32_t slot = 0; slot < churn.slots; ++slot) {
      churn.events.push_back({.slot = slot, .action = replay::Action::free});
    }
  }

  // No GPU holds 131,072 large blocks. Placement is the same on any device.
  TidemarkContender contender{make_host_device(256_GiB), 1};
  Passes spacers{contender, fragment};
  spacers.play();
  Passes passes{contender, churn};
  passes.play();
  state.counters["ns_per_event"] = 1e9 * passes.measure(state) / static_cast<double>(churn.events.size());
}

}  // namespace tidemark::bench

#include "cases.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <future>
#include <map>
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
#include "interfaces.hpp"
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
          block = {
              .data = contender_.allocate(event.bytes, event.stream), .bytes = event.bytes, .stream = event.stream};
          break;
        case replay::Action::free:
          contender_.free(std::exchange(block.data, nullptr), block.bytes, event.stream);
          break;
        case replay::Action::free_elsewhere:
          contender_.free_elsewhere(std::exchange(block.data, nullptr), block.bytes, event.stream);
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
    std::size_t bytes = 0;
    std::size_t stream = 0;
  };

  void free_live_blocks() {
    for (Block& block : blocks_) {
      if (block.data != nullptr) contender_.free(std::exchange(block.data, nullptr), block.bytes, block.stream);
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
    contender.free(contender.allocate(4_KiB, stream), 4_KiB, stream);
    ++pairs;
  }
  return pairs;
}

// Google Benchmark's own threads each run a fixed count, and the last to finish would run uncontended.
double ns_per_small_pair(Contender& contender, std::size_t threads) {
  for (std::size_t stream = 0; stream < threads; ++stream) {
    contender.free(contender.allocate(4_KiB, stream), 4_KiB, stream);
  }
  const Clock::time_point start = Clock::now();
  std::vector<std::future<std::uint64_t>> workers(threads);
  for (std::size_t stream = 0; stream < threads; ++stream) {
    workers[stream] = std::async(std::launch::async, count_pairs_until, start + 100ms, std::ref(contender), stream);
  }
  std::uint64_t pairs = 0;
  for (std::future<std::uint64_t>& worker : workers) pairs += worker.get();
  return 1e9 * seconds_since(start) / static_cast<double>(pairs);
}

double ns_per_event(double seconds, const replay::Trace& trace) {
  return 1e9 * seconds / static_cast<double>(trace.events.size());
}

Setup limited(const replay::Trace& trace, int percent) {
  return {.streams = trace.streams, .limit = trace.peak_live_bytes / 100 * static_cast<std::size_t>(percent)};
}

replay::Trace scattered_trace(std::size_t streams) {
  constexpr std::uint32_t blocks = 20'000;
  constexpr std::size_t most_live = 2000;
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): every run asks for the same sizes
  std::uniform_real_distribution<double> log_size{9, 20};
  replay::Trace trace{.slots = blocks, .streams = streams};
  std::vector<replay::Event> live;
  std::size_t live_bytes = 0;
  for (std::uint32_t slot = 0; slot < blocks; ++slot) {
    live.push_back({.bytes = static_cast<std::size_t>(std::exp2(log_size(random))),
                    .slot = slot,
                    .stream = static_cast<std::uint16_t>(random() % streams)});
    trace.events.push_back(live.back());
    live_bytes += live.back().bytes;
    trace.peak_live_bytes = std::max(trace.peak_live_bytes, live_bytes);
    if (live.size() <= most_live) continue;
    std::swap(live[random() % live.size()], live.back());
    trace.events.emplace_back(live.back()).action = replay::Action::free;
    live_bytes -= live.back().bytes;
    live.pop_back();
  }
  return trace;
}

}  // namespace

void replay_trace(benchmark::State& state, const MakeContender& make, const replay::Trace& trace) {
  const std::unique_ptr<Contender> contender = make({.streams = trace.streams});
  Passes passes{*contender, trace};
  const double cold_seconds = passes.play();
  passes.play();

  const std::uint64_t calls_before = calls_on_this_thread(CallKind::driver);
  passes.play();
  // The peers do not go through the seam, so nothing is known of their calls.
  if (dynamic_cast<TidemarkContender*>(contender.get()) != nullptr) {
    state.counters["third_pass_driver_calls"] =
        static_cast<double>(calls_on_this_thread(CallKind::driver) - calls_before);
  }

  state.counters["ns_per_event"] = ns_per_event(passes.measure(state), trace);
  if (const std::optional<std::size_t> reserved = contender->peak_reserved()) {
    state.counters["cold_ms"] = 1e3 * cold_seconds;
    state.counters["reserved_over_live"] = static_cast<double>(*reserved) / static_cast<double>(trace.peak_live_bytes);
  }
}

void replay_through_interfaces(benchmark::State& state, const replay::Trace& trace) {
  std::vector<Interface> interfaces = make_interfaces(trace.streams);
  std::erase_if(interfaces, [](const Interface& interface) { return !interface.shares_streams; });
  const auto play = [&](const Interface& interface) { return Passes{*interface.contender, trace}.play(); };
  for (int pass = 0; pass < 3; ++pass) play(interfaces.front());

  std::map<std::string, std::vector<double>> times;
  for ([[maybe_unused]] auto iteration : state) {
    for (const Interface& interface : interfaces) times[interface.name].push_back(play(interface));
    std::ranges::rotate(interfaces, interfaces.begin() + 1);
    state.SetIterationTime(times.begin()->second.back());
  }
  for (auto& [name, seconds] : times) state.counters[name] = ns_per_event(median(std::move(seconds)), trace);
}

void find_least_limit(benchmark::State& state, const MakeContender& make, const replay::Trace& trace) {
  std::string refusal;
  for (const int percent : limit_steps) {
    const std::unique_ptr<Contender> contender = make(limited(trace, percent));
    Passes passes{*contender, trace};
    try {
      passes.play();
      const double seconds = passes.play();
      for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(seconds);
      state.counters["limit_percent"] = percent;
      return;
    } catch (const std::exception& error) {
      refusal = error.what();
    }
  }
  throw std::runtime_error{refusal};
}

void replay_under_limit(benchmark::State& state, const MakeContender& make, const replay::Trace& trace, int percent) {
  const std::unique_ptr<Contender> contender = make(limited(trace, percent));
  Passes passes{*contender, trace};
  state.counters["cold_ms"] = 1e3 * passes.play();
  state.counters["pass_ms"] = 1e3 * passes.measure(state);
  if (const auto* ours = dynamic_cast<TidemarkContender*>(contender.get())) {
    state.counters["remapped_pages"] = static_cast<double>(ours->runtime().stats().remapped_pages);
  }
}

void replay_recorded(benchmark::State& state, const replay::Trace& trace) {
  constexpr std::size_t sustained_events = 4'000'000;
  const std::string path =
      std::filesystem::temp_directory_path() / ("tidemark-benchmark-" + std::to_string(getpid()) + ".tidemark");
  {
    const Profiler profiler{{.record = path, .stacks = false}};
    TidemarkContender contender{current_device(), {.streams = trace.streams}};
    Passes passes{contender, trace};
    for (std::size_t events = 0; events < sustained_events; events += trace.events.size() + 1) passes.play();
    state.counters["ns_per_event"] = ns_per_event(passes.measure(state), trace);
  }
  const recording::Source recording{path};
  recording.wait_until_ready();
  state.counters["dropped_events"] = static_cast<double>(recording.history().latest()->dropped());
  std::filesystem::remove(path);
}

void among_streams(benchmark::State& state, const MakeContender& make) {
  replay_trace(state, make, scattered_trace(static_cast<std::size_t>(state.range())));
}

void small_pairs(benchmark::State& state, const MakeContender& make) {
  const auto threads = static_cast<std::size_t>(state.range());
  const std::unique_ptr<Contender> contender = make({.streams = threads});
  for ([[maybe_unused]] auto iteration : state) state.counters["ns_per_pair"] = ns_per_small_pair(*contender, threads);
}

void small_pairs_through_interfaces(benchmark::State& state) {
  const auto threads = static_cast<std::size_t>(state.range());
  const std::vector<Interface> interfaces = make_interfaces(threads);
  for ([[maybe_unused]] auto iteration : state) {
    for (const Interface& interface : interfaces) {
      state.counters[interface.name] = ns_per_small_pair(*interface.contender, threads);
    }
  }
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
  TidemarkContender contender{make_host_device(256_GiB), Setup{}};
  Passes spacers{contender, fragment};
  spacers.play();
  Passes passes{contender, churn};
  passes.play();
  state.counters["ns_per_event"] = ns_per_event(passes.measure(state), churn);
}

}  // namespace tidemark::bench

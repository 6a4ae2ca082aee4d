#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/recording/report.hpp"

#include "support.hpp"

namespace tidemark::test {

using Blocks = std::vector<std::uint64_t>;

/// A Python program under a framework's cache. A line stands for its whole stack.
class PythonProgram {
 public:
  /// It waits up to `longest_pause` before each allocation, at random.
  explicit PythonProgram(recording::Time longest_pause = {}, unsigned seed = 1)
      : random{seed}, pauses_{0, longest_pause.count()} {}

  recording::OriginId at(std::uint32_t line, Category category = Category::other) {
    const auto [entry, is_new] = origins_.try_emplace({line, category});
    if (is_new) entry->second = script.origin(Script::PythonPlace{{{"train.py", line, "main", source}}, category});
    return entry->second;
  }

  std::uint64_t tensor(std::uint32_t line, std::uint64_t bytes, Category category = Category::other) {
    script.wait(recording::Time{pauses_(clock_)});
    return script.allocate(heap, bytes, at(line, category));
  }

  /// 8 MiB at line 1 of native code. The main thread, which is 1, gets there by a stack of its own.
  std::uint64_t on_thread(int thread) {
    const auto [entry, is_new] = native_origins_.try_emplace(thread);
    if (is_new) {
      entry->second = script.origin({.file = "serve.cpp",
                                     .line = 1,
                                     .thread = static_cast<std::uint32_t>(thread),
                                     .stack = {0x1000, thread == 1 ? 0x2000U : 0x3000U}});
    }
    return script.allocate(heap, 8_MiB, entry->second);
  }

  void free(Blocks& blocks) {
    for (const std::uint64_t block : std::exchange(blocks, {})) script.free(block);
  }

  /// The temporaries of one pass through a model, on three lines from `line` on.
  void work(std::uint32_t line = 100) {
    Blocks activations;
    for (std::uint32_t layer = 0; layer < 3; ++layer)
      activations.push_back(tensor(line + layer, 4_MiB, Category::activations));
    free(activations);
  }

  void step() { script.add(recording::StepEnded{++steps_}); }

  /// Runs `body` in each of so many training steps.
  void train(int steps, const std::function<void(int)>& body = [](int) {}) {
    for (int number = 0; number < steps; ++number) {
      work();
      body(number);
      step();
    }
  }

  /// The same for a loop with no optimizer.
  void serve(int requests, const std::function<void(int)>& body = [](int) {}, std::uint32_t line = 200) {
    for (int number = 0; number < requests; ++number) {
      work(line);
      body(number);
    }
  }

  /// Has a search at exit find that a list of this name holds the line's tensors.
  void hold(std::uint32_t line, const std::string& name) {
    holders.holders.push_back({at(line), 10_GiB, 1, name, "a list of 40", "[0]"});
    script.add(holders);
  }

  /// Python frees everything as it exits.
  recording::Report exit() {
    script.add(recording::ExitBegan{});
    Blocks live;
    script.model().for_each_block(heap, [&](const recording::Block& held) { live.push_back(held.block.address); });
    free(live);
    script.end();
    return report();
  }

  recording::Report report() {
    const auto history = script.history();
    return {*history,
            history->latest(),
            {.state = recording::Source::State::finished, .truncated = !script.model().ended()}};
  }

  Script script;
  recording::HeapId heap = script.cache(script.heap(), "PyTorch");
  std::mt19937 random;
  Blocks kept;
  recording::HoldersFound holders;
  std::string source = "x = f(x)";  ///< of the lines that are first used from now on

 private:
  std::map<std::pair<std::uint32_t, Category>, recording::OriginId> origins_;
  std::map<int, recording::OriginId> native_origins_;
  std::mt19937 clock_{2};
  std::uniform_int_distribution<recording::Time::rep> pauses_;
  std::uint64_t steps_ = 0;
};

inline void grow_by_replacing(PythonProgram& program, std::uint64_t bytes, Category category = Category::other) {
  program.source = "x = torch.cat([x, y])";
  const std::uint64_t larger = program.tensor(1, bytes, category);
  program.free(program.kept);
  program.kept.push_back(larger);
}

inline void keep(PythonProgram& program, std::uint64_t bytes = 8_MiB) {
  program.kept.push_back(program.tensor(1, bytes));
}

}  // namespace tidemark::test

// Leak verdicts on small model programs. tests/e2e/diagnosis has real ones.

#include <functional>
#include <map>
#include <random>
#include <set>

#include <fmt/format.h>

#include "tidemark/recording/report.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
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
  std::string source = "x = f(x)";  ///< of the lines that are first used from now on

 private:
  std::map<std::pair<std::uint32_t, Category>, recording::OriginId> origins_;
  std::map<int, recording::OriginId> native_origins_;
  std::mt19937 clock_{2};
  std::uniform_int_distribution<recording::Time::rep> pauses_;
  std::uint64_t steps_ = 0;
};

struct Case {
  const char* name;
  std::function<void(PythonProgram&)> run;
  std::uint64_t leaked = 0;  ///< at line 1
};

void grow_by_replacing(PythonProgram& program, std::uint64_t bytes, Category category = Category::other) {
  program.source = "x = torch.cat([x, y])";
  const std::uint64_t larger = program.tensor(1, bytes, category);
  program.free(program.kept);
  program.kept.push_back(larger);
}

void keep(PythonProgram& program, std::uint64_t bytes = 8_MiB) { program.kept.push_back(program.tensor(1, bytes)); }

void download(PythonProgram& program, int times) {
  for (int time = 0; time < times; ++time) program.script.activity(recording::Activity::Kind::download, "pinned", 1ms);
}

/// The line allocates in every step, and its tensor is kept only if `is_kept` says so.
auto keep_when(PythonProgram& program, std::function<bool(int)> is_kept) {
  return [&program, is_kept = std::move(is_kept)](int step) {
    keep(program);
    if (is_kept(step)) return;
    program.script.free(program.kept.back());
    program.kept.pop_back();
  };
}

/// The threads take turns, and each request's block goes once `capacity` newer ones have come.
void keep_newest(PythonProgram& program, int threads, int capacity) {
  program.serve(200, [&](int request) {
    if (request >= capacity) program.script.free(program.kept[static_cast<std::size_t>(request - capacity)]);
    program.kept.push_back(program.on_thread(2 + (request % threads)));
  });
}

const std::vector<Case> faulty{
    {"BesideAThreadThatStalls",
     [](auto& p) {
       std::uint64_t stalled = 0;
       p.serve(60, [&](int request) {
         if (request % 25 == 5 && stalled != 0) p.script.free(stalled);
         if (request == 55) return p.script.free(p.on_thread(3));
         if (request % 25 == 5) stalled = p.on_thread(3);
         p.on_thread(2);
       });
     },
     472_MiB},
    {"OnTheMainThreadTooUntilItLeavesTheLoop",
     [](auto& p) { p.serve(60, [&](int request) { p.on_thread(request < 20 && request % 2 == 0 ? 1 : 2); }); },
     480_MiB},
    {"AfterALibrarysWorkspace", [](auto& p) { p.train(20, [&](int step) { keep(p, step == 0 ? 37_MiB : 4_MiB); }); },
     80_MiB},
    {"BesideTheReplaysOfAGraph",
     [](auto& p) {
       p.tensor(2, 1_MiB, Category::graph_pools);
       for (int request = 0; request < 7; ++request) {
         download(p, 4);
         keep(p);
       }
     },
     56_MiB},
    {"OfEachRequestsKvCache",
     [](auto& p) {
       p.serve(12, [&](int) {
         for (int token = 1; token <= 8; ++token) grow_by_replacing(p, token * 1_MiB, Category::activations);
         p.kept.clear();
       });
     },
     96_MiB},
    {"InEveryStep", [](auto& p) { p.train(40, [&](int) { keep(p); }); }, 320_MiB},
    {"InEveryRequest", [](auto& p) { p.serve(12, [&](int) { keep(p); }); }, 96_MiB},
    {"InALongRun", [](auto& p) { p.train(3000, [&](int) { keep(p, 1_KiB); }); }, 3000_KiB},
    {"OnlyAtTheEnd", [](auto& p) { p.train(1000, keep_when(p, [](int step) { return step >= 975; })); }, 200_MiB},
    {"OnlyAtTheStart", [](auto& p) { p.train(1000, keep_when(p, [](int step) { return step < 25; })); }, 200_MiB},
    {"InEveryTenthStep", [](auto& p) { p.train(60, [&](int step) { step % 10 == 0 ? keep(p) : void(); }); }, 48_MiB},
    {"OfVaryingSizes", [](auto& p) { p.serve(60, [&](int step) { keep(p, (1 + (step * 7 % 10)) * 1_MiB); }); },
     330_MiB},
    {"ByConcatenation", [](auto& p) { p.train(40, [&](int step) { grow_by_replacing(p, (step + 1) * 1_MiB); }); },
     40_MiB},
    {"ByConcatenationWithNoSteps",
     [](auto& p) { p.serve(40, [&](int step) { grow_by_replacing(p, (step + 1) * 1_MiB); }); }, 40_MiB},
    {"WithNoTemporaries",
     [](auto& p) {
       for (int step = 0; step < 20; ++step) keep(p);
     },
     160_MiB},
    {"InAListThatMainOwns",
     [](auto& p) {
       p.serve(30, [&](int) { keep(p); });
       p.free(p.kept);
     },
     240_MiB},
    {"InTrainingBeforeALongEvaluation",
     [](auto& p) {
       p.train(20, [&](int) { keep(p); });
       p.free(p.kept);
       p.serve(500);
     },
     160_MiB},
    {"InOneLoopBeforeALongerOne",
     [](auto& p) {
       p.serve(20, [&](int) { keep(p); });
       p.serve(500, [](int) {}, 300);
     },
     160_MiB},
    {"InEachEpochsEvaluation",
     [](auto& p) {
       for (int epoch = 0; epoch < 3; ++epoch) {
         p.train(200);
         p.serve(10, [&](int) { keep(p); });
       }
     },
     240_MiB},
    {"OfGradients", [](auto& p) { p.train(20, [&](int) { p.tensor(1, 8_MiB, Category::gradients); }); }, 160_MiB},
};

const std::vector<Case> healthy{
    {"HasWorkersThatEachHoldABlock", [](auto& p) { keep_newest(p, 16, 16); }},
    {"StartsWorkersThatEachKeepSpares",
     [](auto& p) {
       Blocks temporaries;
       p.serve(400, [&](int request) {
         const auto worker = static_cast<std::size_t>(request % 16);
         if (worker == temporaries.size()) {
           for (int spare = 0; spare < 6; ++spare) p.on_thread(2 + request);
           temporaries.emplace_back();
         } else {
           p.script.free(temporaries[worker]);
         }
         temporaries[worker] = p.on_thread(2 + (request % 16));
       });
     }},
    {"FillsACacheFromAFewThreads", [](auto& p) { keep_newest(p, 4, 40); }},
    {"FillsACacheFromManyThreads", [](auto& p) { keep_newest(p, 50, 20); }},
    {"FillsACacheFromAThreadForEachRequest", [](auto& p) { keep_newest(p, 200, 120); }},
    {"TrainsOnEverLongerInputs",
     [](auto& p) {
       p.at(1);
       p.train(30, [&](int step) { grow_by_replacing(p, (step + 1) * 1_MiB); });
     }},
    {"DecodesByHand",
     [](auto& p) {
       p.source = "k = torch.cat([k, new])";
       p.serve(100, [&](int token) {
         Blocks earlier = std::exchange(p.kept, {p.tensor(1, (token + 1) * 1_MiB), p.tensor(2, (token + 1) * 1_MiB)});
         p.free(earlier);
       });
     }},
    {"MakesItsBuffersAtOnce",
     [](auto& p) {
       p.source = "pages = [empty(n) for _ in range(30)]";
       for (int page = 0; page < 30; ++page) keep(p);
     }},
    {"GetsAWorkspaceOnEachStream",
     [](auto& p) {
       p.serve(24, [&](int) { keep(p, 32_MiB); });
       for (const auto block : p.kept)
         p.script.add(recording::Reassigned{p.heap, block, p.at(1, Category::workspaces)});
     }},
    {"LoadsAModel",
     [](auto& p) {
       for (int layer = 0; layer < 100; ++layer) keep(p);
       p.serve(20);
     }},
    {"OnlyLoadsAModel",
     [](auto& p) {
       for (int layer = 0; layer < 100; ++layer) {
         keep(p);
         p.script.activity(recording::Activity::Kind::upload, "pageable", 1ms);
       }
     }},
    {"ChecksEachLayerThatItLoads",
     [](auto& p) {
       for (int layer = 0; layer < 32; ++layer) {
         keep(p);
         p.script.activity(recording::Activity::Kind::upload, "pageable", 1ms);
         download(p, 5);
       }
     }},
    {"SolvesOnEachLevelOfAGrid",
     [](auto& p) {
       for (int level = 0; level < 7; ++level) {
         keep(p);
         download(p, 20);
       }
     }},
    {"OnlyMakesAModel",
     [](auto& p) {
       for (int layer = 0; layer < 100; ++layer) keep(p);
       for (const auto block : p.kept)
         p.script.add(recording::Reassigned{p.heap, block, p.at(1, Category::parameters)});
     }},
    {"PreparesADataSet",
     [](auto& p) {
       p.serve(50, [&](int) { keep(p); });
       p.train(20);
     }},
    {"CopiesItsWeightsLast",
     [](auto& p) {
       p.train(20);
       for (int layer = 0; layer < 50; ++layer) keep(p);
     }},
    {"KeepsItsLosses", [](auto& p) { p.train(1000, [&](int) { keep(p, 4); }); }},
    {"FillsARingBuffer",
     [](auto& p) {
       p.train(40, [&](int step) {
         keep(p, (8 + (p.random() % 4)) * 1_MiB);
         if (step >= 25) p.script.free(p.kept[step - 25]);
       });
     }},
    {"CachesByShape",
     [](auto& p) {
       std::set<std::uint64_t> seen;
       p.train(200, [&](int) {
         if (seen.insert(p.random() % 24).second) keep(p);
       });
     }},
    {"CachesItsFirstEpoch",
     [](auto& p) {
       p.train(90, [&](int step) {
         if (step < 30) keep(p);
       });
     }},
    {"ClearsAListInEachEpoch",
     [](auto& p) {
       p.train(59, [&](int step) {
         keep(p);
         if (step % 30 == 29) p.free(p.kept);
       });
     }},
    {"GathersOneEvaluation",
     [](auto& p) {
       p.train(20);
       p.serve(30, [&](int) { keep(p); });
       p.free(p.kept);
       p.train(20);
     }},
    {"DecodesOneRequest",
     [](auto& p) {
       p.serve(500, [&](int token) { grow_by_replacing(p, (token + 1) * 1_MiB, Category::activations); });
       p.free(p.kept);
     }},
    {"DecodesEverLongerRequests",
     [](auto& p) {
       for (const int length : {10, 20, 35}) {
         p.free(p.kept);
         p.serve(length, [&](int) { keep(p); });
       }
     }},
    {"RunsOneDeepPassAndItsBackward",
     [](auto& p) {
       p.serve(32, [&](int) { keep(p); });
       p.serve(32, [&](int layer) { p.script.free(p.kept[31 - layer]); }, 300);
     }},
};

std::string name_of(const testing::TestParamInfo<Case>& info) { return info.param.name; }

class Verdicts : public testing::TestWithParam<Case> {};

TEST_P(Verdicts, AreRightAtAnySpeed) {
  for (unsigned seed = 1; const recording::Time pause : {0ms, 1ms, 60'000ms}) {
    PythonProgram program{pause, seed++};
    GetParam().run(program);
    const recording::Report report = program.exit();
    ASSERT_EQ(report.findings.size(), GetParam().leaked == 0 ? 0 : 1) << seed;
    if (GetParam().leaked == 0) continue;
    const recording::Finding& finding = report.findings.front();
    EXPECT_EQ(finding.kind->id, "leak");
    EXPECT_EQ(finding.site.value_or(recording::Site{}).line, 1);
    EXPECT_NEAR(static_cast<double>(report.leaked_bytes) / static_cast<double>(GetParam().leaked), 1, 0.05);
  }
}

INSTANTIATE_TEST_SUITE_P(ALeak, Verdicts, testing::ValuesIn(faulty), name_of);
INSTANTIATE_TEST_SUITE_P(NoLeakInAProgramThat, Verdicts, testing::ValuesIn(healthy), name_of);

// NOLINTNEXTLINE(misc-multiple-inheritance): each test is the body of a program
class Leaks : public testing::Test, protected PythonProgram {
 protected:
  void hold(std::uint32_t line, const std::string& name) {
    holders.holders.push_back({at(line), 10_GiB, 1, name, "a list of 40", "[0]"});
    script.add(holders);
  }

  recording::HoldersFound holders;
  TemporaryFolder folder;
};

TEST_F(Leaks, GiveTheirEvidenceAndHolder) {
  train(40, [&](int) { keep(*this, 250_MiB); });
  hold(1, "__main__.history");
  exit();
  const std::string text = squeezed(output_of({"report", script.write(folder.path() / "run.tidemark")}));
  EXPECT_THAT(text, HasSubstr("leak 9.77 GiB, +250 MiB in each of 40 steps train.py:1 x = f(x)\n held by "
                              "__main__.history, a list of 40\n"));
  EXPECT_THAT(text, HasSubstr(" in step 40\n leaked 9.77 GiB\n"));
}

TEST_F(Leaks, AreOneIfOneObjectHoldsThem) {
  train(10, [&](int) {
    for (const std::uint32_t line : {1, 2, 3}) tensor(line, line * 1_MiB);
  });
  hold(1, "total_loss");
  hold(2, "other");
  hold(3, "total_loss");
  const recording::Report found = exit();
  ASSERT_EQ(found.findings.size(), 2);
  EXPECT_EQ(found.findings[0].bytes, 40_MiB);
  EXPECT_EQ(found.findings[0].site.value_or(recording::Site{}).line, 3);
  EXPECT_EQ(found.findings[1].bytes, 20_MiB);
}

TEST_F(Leaks, CanBeAllowedByLineOrHolder) {
  train(10, [&](int) {
    for (const std::uint32_t line : {1, 11}) tensor(line, 1_MiB);
  });
  hold(11, "__main__.self.history");
  exit();
  const std::string file = script.write(folder.path() / "run.tidemark");
  const auto status = [&](const char* one, const char* other) {
    return command({"check", "--no-leaks", "--allow", one, "--allow", other, file}).status;
  };
  EXPECT_EQ(status("train.py:1", "history"), 0);
  EXPECT_EQ(status("train.py", "nothing"), 0);
  EXPECT_EQ(status("train.py:1", "story"), 1);
  EXPECT_EQ(status("rain.py:1", "history"), 1);
  expect_refusal({"check", file, "--max-peak", "1GiB", "--allow", "history"}, "--allow needs --no-leaks");
}

TEST_F(Leaks, IncludeOneWhoseLineGoesOnThroughOtherFrames) {
  const auto with_hook =
      script.origin(Script::PythonPlace{{{"train.py", 1, "main", "x = f(x)"}, {"module.py", 9, "hook"}}});
  train(20, [&](int) { script.allocate(heap, 8_MiB, with_hook); });
  train(40, [&](int) { script.free(tensor(1, 8_MiB)); });
  EXPECT_EQ(exit().leaked_bytes, 160_MiB);
}

TEST_F(Leaks, IncludeALoopOfOneLineWithItsOwnTemporaries) {
  PythonProgram loop;
  for (int repetition = 0; repetition < 30; ++repetition) {
    Blocks temporaries{loop.tensor(5, 4_MiB), loop.tensor(5, 3_MiB)};
    loop.tensor(5, 1_MiB);
    loop.free(temporaries);
  }
  EXPECT_EQ(loop.exit().leaked_bytes, 30_MiB);
}

TEST_F(Leaks, HaveNoHolderOnceTheyAreFreed) {
  train(20, [&](int) { keep(*this); });
  free(kept);
  hold(1, "__main__.model");
  const recording::Report found = exit();
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].held_by, "");
  EXPECT_THAT(found.findings[0].advice, ElementsAre(HasSubstr("local variable")));
}

TEST_F(Leaks, CopiesOfTheWholeModelAreNoLoop) {
  script.add(recording::Reassigned{heap, tensor(1, 600_MiB), at(1, Category::parameters)});
  for (const std::uint32_t line : {3, 4}) {
    script.add(recording::LocalityChecked{script.text("cuda:0"), at(line),
                                          script.text(recording::repeated_pageable_copy), false, 50, line * 100_MiB,
                                          1s});
  }
  const recording::Report found = exit();
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].bytes, 400_MiB);
}

TEST_F(Leaks, AreOnlyGrowthUntilTheExit) {
  train(10, [&](int) { keep(*this); });
  const recording::Report found = report();
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].kind->id, "growth");
  EXPECT_EQ(found.findings[0].bytes, 80_MiB);
}

TEST_F(Leaks, AKvCacheThatOutlivesItsRequestIsUnclear) {
  serve(100, [&](int token) { grow_by_replacing(*this, (token + 1) * 1_MiB, Category::activations); });
  const recording::Report found = exit();
  EXPECT_THAT(found.findings, IsEmpty());
  ASSERT_EQ(found.unclear.size(), 1);
  EXPECT_EQ(found.unclear[0].owner.bytes, 100_MiB);
}

TEST_F(Leaks, AreFoundAfterTheirRecordingsStartIsLost) {
  for (int layer = 0; layer < 50; ++layer) tensor(2, 8_MiB);
  train(1000, [&](int step) { step % 100 == 0 ? keep(*this) : void(); });
  script.checkpoint();
  train(20);
  exit();
  recording::History history;
  const auto& chunks = script.chunks();
  const auto starts = [](const recording::Chunk& chunk) {
    return chunk.kind == recording::ChunkKind::checkpoint_start;
  };
  for (auto chunk = std::find_if(chunks.begin() + 1, chunks.end(), starts); chunk != chunks.end(); ++chunk)
    history.append(*chunk);
  const recording::Report found{history, history.latest(), {.state = recording::Source::State::finished}};
  ASSERT_EQ(found.leaked_bytes, 80_MiB);
  EXPECT_EQ(found.leaks[0].growth.value_or(recording::SteadyGrowth{}).rate(), "+8.00 MiB in each of 10 allocations");
}

TEST_F(Leaks, HaveTheirOwnSizeInARecordingWithNoLines) {
  for (int layer = 0; layer < 200; ++layer) script.allocate(heap, 20_MiB);
  for (int step = 0; step < 60; ++step) {
    Blocks activations;
    for (int layer = 0; layer < 300; ++layer) activations.push_back(script.allocate(heap, (1 + (layer % 5)) * 1_MiB));
    script.allocate(heap, 25_MiB);
    free(activations);
  }
  const recording::Report found = exit();
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_NEAR(static_cast<double>(found.leaked_bytes), 1500_MiB, 100_MiB);
  EXPECT_THAT(found.findings[0].what, HasSubstr("+25.0 MiB in each of"));
}

TEST_F(Leaks, AreOneUnderScopesAndLabelsThatCount) {
  serve(100, [&](int step) {
    script.allocate(
        heap, 1_MiB,
        script.origin({.label = fmt::format("batch_{}", step), .scopes = fmt::format("step {}/forward", step)}));
  });
  const recording::Report found = exit();
  ASSERT_EQ(found.leaks.size(), 1);
  EXPECT_EQ(found.leaks[0].owner.site.label, "batch_#");
  EXPECT_EQ(found.leaks[0].owner.site.scopes, "step #/forward");
}

TEST_F(Leaks, AFrameworksUnwatchedReserveGetsNoVerdict) {
  const recording::HeapId driver{3};
  script.add(recording::Heap{.id = driver, .device = script.text("cuda:0"), .from_driver = true, .held_at_exit = true});
  const recording::OriginId library = script.origin({.label = "libc10_cuda"});
  for (std::uint64_t segment = 1; segment <= 100; ++segment)
    script.add(recording::Allocated{driver, segment << 30, 20_MiB, 0, library});
  EXPECT_THAT(exit().findings, IsEmpty());
  const Outcome outcome = command({"check", "--no-leaks", script.write(folder.path() / "run.tidemark")});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("cannot tell"));
}

TEST_F(Leaks, ALibrarysHandlesAreNoneIfAPoolsThreadsHaveOneEach) {
  const auto leaks = [](int requests, std::uint32_t threads, const std::string& library) {
    PythonProgram program;
    const recording::HeapId driver{3};
    program.script.add(recording::Heap{
        .id = driver, .device = program.script.text("cuda:0"), .from_driver = true, .held_at_exit = true});
    std::uint64_t blocks = 0;
    program.serve(requests, [&](int request) {
      const std::uint32_t thread = 1 + (static_cast<std::uint32_t>(request) % threads);
      const recording::OriginId origin = program.script.origin({.label = library, .thread = thread});
      for (const std::uint64_t bytes : {1_KiB, 128_KiB, 64_MiB})
        program.script.add(recording::Allocated{driver, ++blocks << 30, bytes, 0, origin});
    });
    return program.exit().leaks.size();
  };
  EXPECT_EQ(leaks(20, 20, "libcublas"), 0);
  EXPECT_EQ(leaks(20, 1, "libcublas"), 1);
  EXPECT_EQ(leaks(30, 20, "libcublas"), 1);
  EXPECT_EQ(leaks(200, 200, "libcublas"), 1);
  EXPECT_EQ(leaks(20, 20, "server"), 1);
}

TEST_F(Leaks, TakeNoCacheWithThemThatSharesTheirHelper) {
  const auto through = [&](std::uint64_t caller) {
    return script.origin({.file = "helper.cpp", .line = 1, .stack = {0x1000, caller}});
  };
  const recording::OriginId cache = through(0x2000);
  const recording::OriginId history = through(0x3000);
  serve(200, [&](int request) {
    if (request < 20) script.allocate(heap, 1_MiB, cache);
    script.allocate(heap, 1_MiB, history);
  });
  EXPECT_EQ(exit().leaked_bytes, 200_MiB);
}

TEST_F(Leaks, AnOomSaysWhetherFragmentationWasTheCause) {
  tensor(1, 100_MiB);
  script.refuse(heap, 50_MiB, at(2), "");
  script.refuse(heap, 1_GiB, at(3), "");
  script.add(recording::Mapped{heap, std::uint64_t{1} << 50, 64_MiB});
  script.refuse(heap, 40_MiB, at(4), "");
  hold(1, "__main__.history");
  const recording::Report found = exit();
  const auto owners = HasSubstr("train.py:1 100 MiB (held by __main__.history");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(HasSubstr("the request is larger"), owners));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(HasSubstr("not the cause: 100 MiB was live"), owners));
  EXPECT_THAT(found.findings[2].advice, ElementsAre(HasSubstr("Fragmentation is the cause"), owners));
}

TEST_F(Leaks, AnOomNamesWhatElseFilledTheDevice) {
  const auto others_hold = [&](std::uint64_t bytes) {
    script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}},
                   static_cast<double>(bytes));
  };
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 1024_MiB);
  others_hold(1020_MiB);
  script.refuse(heap, 30_MiB, at(2), "");

  others_hold(20_MiB);
  script.allocate(script.cache(script.model().heaps().front().heap.id, "JAX"), 300_MiB);
  tensor(1, 100_MiB);
  script.refuse(heap, 20_MiB, at(3), "");  // by a limit, as the device has room
  tensor(1, 600_MiB);
  script.refuse(heap, 10_MiB, at(4), "");

  const recording::Report found = exit();
  const auto owners = HasSubstr("The largest owners");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(HasSubstr("only 0 B was live, and others"),
                                                    HasSubstr("other processes and libraries 1020 MiB")));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(HasSubstr("100 MiB was live"), owners));
  EXPECT_THAT(found.findings[2].advice,
              ElementsAre(HasSubstr("700 MiB was live"), HasSubstr(": cuda:0 device (JAX) 300 MiB."), owners));
}

TEST_F(Leaks, AnOversizedRequestIsNotBlamedOnNeighbours) {
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 80_GiB);
  script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}}, 11_GiB);
  tensor(1, 5_GiB);
  script.refuse(heap, 200_GiB, at(2), "");
  script.refuse(heap, 78_GiB, at(3), "");
  script.refuse(heap, 70_GiB, at(4), "");
  const recording::Report found = exit();
  const auto pieces = HasSubstr("in smaller pieces");
  const auto owners = HasSubstr("The largest owners");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(pieces, owners));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(pieces, owners));
  EXPECT_THAT(found.findings[2].advice, ElementsAre(pieces, HasSubstr("libraries 11.0 GiB"), owners));
}

TEST_F(Leaks, RankAmongCopiesByTheirCost) {
  const auto copy = [&](std::uint32_t line, std::uint64_t bytes, recording::Time duration) {
    script.add(recording::LocalityChecked{script.text("cuda:0"), at(line),
                                          script.text(recording::repeated_pageable_copy), false, 50, bytes, duration});
  };
  tensor(9, 10_GiB);
  train(10, [&](int) {
    tensor(1, 1_GiB);
    tensor(2, 1_MiB);
  });
  script.wait(10s);
  copy(3, 350, 5s);
  copy(4, 480_MiB, 1s);
  std::vector<std::uint32_t> lines;
  for (const recording::Finding& finding : exit().findings)
    lines.push_back(finding.site.value_or(recording::Site{}).line);
  EXPECT_THAT(lines, ElementsAre(1, 4, 2));
}

}  // namespace
}  // namespace tidemark::test

// Which small model programs leak, and which do not. tests/e2e/diagnosis has real ones.

#include <cmath>
#include <functional>
#include <set>

#include "python_program.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;

struct Case {
  const char* name;
  std::function<void(PythonProgram&)> run;
  std::uint64_t leaked = 0;  ///< at line 1
};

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

/// Its reader takes the oldest block in two requests of three, and in every request once `capacity` are waiting.
auto queue_up(PythonProgram& program, std::size_t capacity) {
  return [&program, capacity](int request) {
    keep(program);
    if (request % 3 == 0 && program.kept.size() <= capacity) return;
    program.script.free(program.kept.front());
    program.kept.erase(program.kept.begin());
  };
}

/// Each request's block goes 32 requests later, except for every tenth of the first 280.
void lose_some_requests(PythonProgram& program) {
  const auto is_lost = [](int request) { return request < 280 && request % 10 == 0; };
  program.serve(400, [&](int request) {
    keep(program);
    if (request >= 32 && !is_lost(request - 32))
      program.script.free(program.kept[static_cast<std::size_t>(request - 32)]);
  });
}

const std::vector<Case> faulty{
    {"InACacheThatRarelyEvicts",
     [](auto& p) {
       p.serve(300, [&](int request) {
         keep(p);
         if (request % 30 == 29) p.script.free(p.kept[static_cast<std::size_t>(request / 30)]);
       });
     },
     2320_MiB},
    {"InABacklogThatAlsoLosesSome",
     [](auto& p) {
       std::size_t oldest = 0;
       p.train(1000, [&](int step) {
         step % 100 == 0 ? void(p.tensor(1, 8_MiB)) : keep(p);
         if (step % 10 != 0) p.script.free(p.kept[oldest++]);
       });
     },
     800_MiB},
    {"UntilAServerFinishesItsLastRequests",
     [](auto& p) { p.serve(640, [&](int token) { token < 600 && token % 4 == 0 ? keep(p) : void(); }); }, 1200_MiB},
    {"InAServerWhoseFirstRequestsComeAtOnce",
     [](auto& p) { p.serve(600, [&](int token) { token < 8 || token % 6 == 0 ? keep(p) : void(); }); }, 848_MiB},
    {"InStepsThatGetHeavier",
     [](auto& p) {
       p.train(200, [&](int step) {
         for (int micro_batch = 0; micro_batch < step / 30; ++micro_batch) p.work();
         keep(p);
       });
     },
     1600_MiB},
    {"AmongRequestsInFlight", lose_some_requests, 224_MiB},
    {"OfTheLastLayerUntilValidation",
     [](auto& p) {
       for (int pass = 0; pass < 60; ++pass) {
         Blocks layers;
         for (int layer = 0; layer < 32; ++layer) layers.push_back(p.tensor(1, 8_MiB));
         if (pass < 40) layers.pop_back();
         p.free(layers);
         if (pass < 40) p.step();
       }
     },
     320_MiB},
    {"InAQueueWhoseReaderFallsBehind", [](auto& p) { p.serve(120, queue_up(p, 1000)); }, 320_MiB},
    {"InBurstsOnManyThreads",
     [](auto& p) {
       p.serve(200, [&](int request) {
         const std::uint64_t block = p.on_thread(2 + (request % 32));
         if (request % 50 >= 8) p.script.free(block);
       });
     },
     256_MiB},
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
    {"SlowlyFillsABoundedQueue", [](auto& p) { p.serve(400, queue_up(p, 20)); }},
    {"FillsABoundedQueueLate", [](auto& p) { p.train(160, queue_up(p, 40)); }},
    {"FillsARingWithEverLongerInputs",
     [](auto& p) {
       p.serve(128, [&](int batch) {
         for (int part = 0; part < 4; ++part) keep(p, 4_MiB + (batch * 128_KiB));
         for (int part = 0; part < 4 && batch >= 32; ++part) p.script.free(p.kept[(4 * (batch - 32)) + part]);
       });
     }},
    {"BatchesContinuously",
     [](auto& p) {
       std::vector<Blocks> slots(16);
       p.serve(60, [&](int) {
         for (Blocks& pages : slots) {
           if (pages.size() > 6 + (p.random() % 12)) p.free(pages);
           pages.push_back(p.tensor(1, 8_MiB));
         }
       });
     }},
    {"StartsItsWorkersOneByOne",
     [](auto& p) {
       Blocks inputs;
       for (int round = 0; round < 40; ++round) {
         if (round < 16) inputs.push_back(p.on_thread(2 + round));
         for (int thread = 2; std::uint64_t& input : inputs) {
           p.work();
           p.script.free(input);
           input = p.on_thread(thread++);
         }
       }
     }},
    {"KeepsSessionsForRandomTimes",
     [](auto& p) {
       p.serve(400, [&](int) {
         std::erase_if(p.kept, [&](std::uint64_t block) {
           const bool ends = p.random() % 60 == 0;
           if (ends) p.script.free(block);
           return ends;
         });
         keep(p);
       });
     }},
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
    {"HasNearlyFilledACacheByShape",
     [](auto& p) {
       // It has as many of 60 equally likely shapes as are to be expected by each step.
       p.train(180, [&](int step) {
         if (static_cast<double>(p.kept.size()) < 60 * (1 - std::exp(-step / 60.0))) keep(p);
       });
     }},
    {"CachesShapesInTwoPhases",
     [](auto& p) { p.train(224, [&](int step) { step < 4 || (step >= 100 && step < 112) ? keep(p) : void(); }); }},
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

}  // namespace
}  // namespace tidemark::test

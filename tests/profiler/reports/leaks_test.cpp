// How leaks are measured, joined, ranked and allowed.

#include <fmt/format.h>

#include "python_program.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// NOLINTNEXTLINE(misc-multiple-inheritance): each test is the body of a program
class Leaks : public testing::Test, protected PythonProgram {
 protected:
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

TEST_F(Leaks, CountTheStepsThatBlocksInFlightHide) {
  train(300, [&](int step) {
    keep(*this);
    if (step >= 8 && (step - 8) % 30 >= 5) script.free(kept[static_cast<std::size_t>(step - 8)]);
  });
  const recording::Report report = exit();
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_THAT(report.findings.front().what, testing::HasSubstr("+8.00 MiB in each of 50 steps"));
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

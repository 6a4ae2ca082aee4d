#include <algorithm>
#include <atomic>
#include <thread>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/reference.hpp"
#include "profiler/recording/streams.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

/// Three rounds of two chunks of one allocation, each round followed by a checkpoint: C e e C e e C e e C.
struct Rounds {
  Rounds() {
    for (std::uint64_t count = 1; count <= 6; ++count) {
      script.allocate(heap, 100);
      script.flush();
      times.push_back(script.now());
      if (count % 2 == 0) script.checkpoint();
    }
    chunks = script.chunks();
  }

  void append_all_but(std::ptrdiff_t missing) {
    chunks.erase(chunks.begin() + missing);
    for (const Chunk& chunk : chunks) history.append(chunk);
  }

  std::uint64_t requested_after(std::size_t count) const {
    return history.at(times[count - 1])->heaps()[0].bytes.requested;
  }

  Script script;
  HeapId heap = script.heap();
  std::vector<Time> times;
  std::vector<Chunk> chunks;
  History history;
};

TEST(History, AnEmptyOneAnswersEverything) {
  const History history;
  EXPECT_EQ(history.extent(), Interval{});
  EXPECT_TRUE(history.at(Time{-5})->heaps().empty());
  EXPECT_EQ(history.peak(HeapId{1}).requested, 0);
  EXPECT_EQ(history.memory(HeapId{1}, {Time::min(), Time::max()}, 2).by_state[0].bytes, (std::vector{0.0, 0.0}));
  EXPECT_TRUE(history.memory(HeapId{}, {}, 0).times.empty());
  EXPECT_TRUE(history.activities({Time{9}, Time{1}}, 5).empty());
  history.replay([](const Event&, const HeapModel&) { ADD_FAILURE(); });
}

TEST(History, EveryMomentOfARandomProgramIsTheReferences) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    RandomHeap program{seed, 400, std::uint64_t{15} * seed};
    const auto history = program.script.history();
    EXPECT_EQ(state_of(*history->latest()), state_of(program.script.model()));
    std::vector<Time> times;
    history->replay([&](const Event& event, const HeapModel&) { times.push_back(event.time); });
    EXPECT_EQ(times.size(), history->event_count());

    // Forward it goes on from the last moment, and backward it starts from checkpoints.
    if (seed % 2 == 0) std::ranges::reverse(times);
    for (const Time time : times) {
      const auto earlier = history->at(time - Time{1});
      ASSERT_TRUE(program.seen_in(*history->at(time)) == program.at(time)) << seed << " at " << time.count();
      ASSERT_TRUE(program.seen_in(*earlier) == program.at(std::max(time - Time{1}, Time{}))) << seed;
    }
    const auto [time, moment] = program.fullest(history->extent());
    EXPECT_EQ(history->peak(program.heap).time, time);
    EXPECT_EQ(history->peak(program.heap).requested, moment.bytes.requested);
  }
}

TEST(History, AMissingChunkCostsOnlyUntilTheNextCheckpoint) {
  Rounds rounds;
  rounds.append_all_but(4);
  EXPECT_EQ(rounds.history.gaps(), (std::vector<Interval>{{rounds.times[1], rounds.times[3]}}));
  EXPECT_EQ(rounds.requested_after(3), 200);
  EXPECT_EQ(rounds.requested_after(4), 400);
  EXPECT_EQ(rounds.requested_after(5), 500);
  EXPECT_EQ(rounds.history.memory(rounds.heap, {rounds.times[2], rounds.times[4]}, 2).by_label[0].bytes,
            (std::vector{200.0, 500.0}));
}

TEST(History, AMissingRepeatCostsNothing) {
  Rounds rounds;
  rounds.append_all_but(3);
  EXPECT_TRUE(rounds.history.gaps().empty());
  EXPECT_EQ(rounds.requested_after(3), 300);
}

TEST(History, StartsAtALaterCheckpoint) {
  Rounds rounds;
  for (const Chunk& chunk : std::span{rounds.chunks}.subspan(3)) rounds.history.append(chunk);
  EXPECT_TRUE(rounds.history.gaps().empty());
  EXPECT_EQ(rounds.history.extent(), (Interval{rounds.times[1], rounds.times[5]}));
  EXPECT_EQ(rounds.requested_after(1), 200);
  EXPECT_EQ(state_of(*rounds.history.latest()), state_of(rounds.script.model()));
}

TEST(History, ReplayEmptiesTheHeapsBeforeItCrossesAGap) {
  Rounds rounds;
  rounds.append_all_but(5);
  std::string story;
  rounds.history.replay([&](const Event& event, const HeapModel& before) {
    if (std::holds_alternative<Allocated>(event.body)) story += 'a';
    if (std::holds_alternative<Held>(event.body)) story += 'h';
    if (std::holds_alternative<HeapReset>(event.body)) story += std::to_string(before.heaps()[0].live_blocks);
  });
  EXPECT_EQ(story, "aaa30hhhhaa");
  EXPECT_TRUE(is_refused(
      [&] { rounds.history.replay([](const Event&, const HeapModel&) { throw InvalidInput{"the visitor's"}; }); },
      "the visitor's"));
}

TEST(History, ACheckpointCountsOnlyWhenItIsWhole) {
  Script script;
  const HeapId heap = script.heap();
  for (std::size_t count = 0; count < 2 * max_chunk_events; ++count) script.allocate(heap, 1);
  script.checkpoint();
  const auto parts = std::span{script.chunks()}.last(3);
  History history;
  for (const std::size_t part : {0U, 2U, 1U, 2U, 0U, 1U}) history.append(parts[part]);
  EXPECT_EQ(history.revision(), 0);
  history.append(parts[2]);
  EXPECT_EQ(history.peak(heap).requested, 2 * max_chunk_events);
}

TEST(History, KeepsWhatLiesBeforeAFaultAndRecovers) {
  Rounds rounds;
  OpenChunk faulty{rounds.chunks[4]};
  faulty.plain += "more";
  rounds.chunks[4].bytes = faulty.sealed();
  for (std::size_t index = 0; index < rounds.chunks.size(); ++index) {
    EXPECT_EQ(bool{is_refused([&] { rounds.history.append(rounds.chunks[index]); }, "malformed")}, index == 4);
  }
  EXPECT_EQ(rounds.history.gaps(), (std::vector<Interval>{{rounds.times[2], rounds.times[3]}}));
  EXPECT_EQ(rounds.requested_after(3), 300);
  EXPECT_EQ(rounds.requested_after(5), 500);
  EXPECT_TRUE(is_refused([&] { rounds.history.append(rounds.chunks[0]); }, "earlier than"));
}

TEST(History, ForgetsItsOldestPartAndThatPartsPeak) {
  RandomHeap program{7, 3000, 100};
  History history{16 << 10};
  for (const Chunk& chunk : program.script.chunks()) {
    history.append(chunk);
    if (chunk.kind == ChunkKind::events || history.extent().begin == Time{}) continue;
    const Interval settled{history.extent().begin, history.extent().end - Time{1}};
    EXPECT_GE(history.peak(program.heap).time, settled.begin);
    EXPECT_GE(history.peak(program.heap).requested, program.fullest(settled).second.bytes.requested);
  }
  const Interval kept = history.extent();
  EXPECT_GT(kept.begin, kept.end / 4);
  EXPECT_TRUE(program.seen_in(*history.at(Time{})) == program.at(kept.begin));
  EXPECT_EQ(history.peak(program.heap).time, program.fullest(kept).first);
}

TEST(LiveHistory, AnswersWhileItGrows) {
  RandomHeap program{8, 3000, 100};
  History history{32 << 10};
  const std::vector<Chunk>& chunks = program.script.chunks();
  std::atomic<std::size_t> questions = 0;
  const std::jthread asker{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Interval known = history.extent();
      const auto model = history.at(questions % 2 == 0 ? known.end - Time{50} : Time::max());
      for (const HeapFigures& figures : model->heaps()) EXPECT_GE(figures.peak_requested, figures.bytes.requested);
      EXPECT_EQ(history.memory(program.heap, known, 10).times.size(), 10);
      ++questions;
      questions.notify_one();
    }
  }};
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    const std::size_t asked = questions;
    history.append(chunks[index]);
    if (index % 4 == 0) questions.wait(asked);
  }
  EXPECT_EQ(state_of(*history.latest()), state_of(program.script.model()));
}

}  // namespace
}  // namespace tidemark::test

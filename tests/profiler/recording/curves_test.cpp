#include <algorithm>
#include <cmath>

#include "analysis/reader/reading_tracks.hpp"
#include "profiler/recording/checks.hpp"
#include "profiler/recording/reference.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

Interval step_of(const MemoryCurve& curve, std::size_t step, Time end) {
  const Time begin = curve.times[step];
  return {begin, step + 1 < curve.times.size() ? std::max(begin, curve.times[step + 1] - Time{1}) : end};
}

/// Every layer of every step against the reference's fullest moment.
void expect_exact(const History& history, const RandomHeap& program, Interval interval, std::size_t steps) {
  const MemoryCurve curve = history.memory(program.heap, interval, steps);
  ASSERT_EQ(curve.times.size(), steps);
  ASSERT_EQ(curve.times[0], interval.begin);
  ASSERT_EQ(curve.by_label.size(), RandomHeap::labels.size() + 1);
  for (std::size_t step = 0; step < steps; ++step) {
    const RandomHeap::Moment due = program.fullest(step_of(curve, step, interval.end)).second;
    std::map<std::string, std::uint64_t> layers{{"requested", due.bytes.requested},
                                                {"padding", due.bytes.padding},
                                                {"pending", due.bytes.pending},
                                                {"cached", due.bytes.cached},
                                                {"others", 0}};
    for (std::size_t label = 0; label < due.by_label.size(); ++label) {
      layers[RandomHeap::labels[label]] = due.by_label[label];
    }
    for (const auto* stack : {&curve.by_state, &curve.by_label}) {
      for (const auto& [name, bytes, source] : *stack)
        ASSERT_EQ(bytes[step], layers.at(name)) << name << ", step " << step;
    }
  }
}

std::uint64_t count_in(const std::vector<ActivityMark>& marks, Activity::Kind kind) {
  std::uint64_t count = 0;
  for (const ActivityMark& mark : marks) count += mark.first.kind == kind ? mark.count : 0;
  return count;
}

TEST(Curves, OfShortProgramsAreExactAtAnyZoom) {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    RandomHeap program{seed, 500, 70};
    const auto history = program.script.history();
    const Time end = history->extent().end;
    expect_exact(*history, program, {Time{}, end}, seed * std::size_t{7});
    expect_exact(*history, program, {Time{-100}, end + Time{100}}, 97);
    expect_exact(*history, program, {end / 3, (end / 3) + Time{40}}, 100);
  }
}

TEST(Curves, OfALongProgramKeepEveryPeakAndAreExactWhenZoomed) {
  RandomHeap program{11, 100'000, 20'000};
  const auto history = program.script.history();
  const Interval whole = history->extent();
  const MemoryCurve curve = history->memory(program.heap, whole, 500);
  const std::vector<double>& requested = curve.by_state[0].bytes;
  const auto most_in = [&](Time begin, Time end) { return program.fullest({begin, end}).second.bytes.requested; };
  for (std::size_t step = 0; step < 500; ++step) {
    const auto [begin, end] = step_of(curve, step, whole.end);
    const Time half = (end - begin) / 2;
    ASSERT_GE(requested[step], most_in(begin, end - half)) << step;
    ASSERT_LE(requested[step], most_in(begin - half, end)) << step;
    ASSERT_EQ(curve.by_label.back().bytes[step], 0) << "the labels are of the same moment as the total";
  }
  EXPECT_EQ(std::ranges::max(requested), most_in(whole.begin, whole.end));
  EXPECT_EQ(history->peak(program.heap).time, program.fullest(whole).first);

  // A window that slides forward, one that goes back within it, and a jump.
  for (const int start : {0, 1000, 2000, 500, 1'500'000, 700'000}) {
    expect_exact(*history, program, {Time{start}, Time{start + 1500}}, 500);
  }
}

TEST(Curves, NameTheLabelsThatHaveHeldTheMost) {
  Script script;
  const HeapId heap = script.heap();
  for (std::uint64_t bytes = 1; bytes <= 100; ++bytes) {
    script.allocate(heap, bytes, script.origin(std::to_string(bytes), "", 0));
  }
  script.free(script.allocate(heap, 500, script.origin("1", "", 0)));
  script.end();

  std::string layers;
  for (const auto& [name, bytes, source] : script.history()->memory(heap, {script.now(), script.now()}, 1).by_label) {
    layers += name + "=" + std::to_string(std::lround(bytes[0])) + " ";
  }
  EXPECT_EQ(layers, "1=1 100=100 99=99 98=98 97=97 96=96 95=95 others=4464 ");
}

TEST(Curves, FollowABlockToItsNewCategoryAndAddUpEachLine) {
  Script script;
  const HeapId heap = script.heap();
  const auto python = [&](std::uint32_t line, const char* source, Category category) {
    return script.origin(Script::PythonPlace{{{"/src/train.py", line, "main", source}}, category});
  };
  const std::uint64_t weights = script.allocate(heap, 300, python(3, "model.cuda()", Category::other));
  script.allocate(heap, 20, python(9, "loss.backward()", Category::gradients));
  script.allocate(heap, 50, python(9, "loss.backward()", Category::activations));
  script.allocate(heap, 1);
  const Time before = script.now();
  script.add(Reassigned{heap, weights, python(3, "model.cuda()", Category::parameters)});

  const auto history = script.history();
  const auto layers_at = [&](Time time, std::vector<MemoryCurve::Layer> MemoryCurve::* grouping) {
    std::map<std::string, double> layers;
    const MemoryCurve curve = history->memory(heap, {time, time}, 1);
    for (const auto& [name, bytes, source] : curve.*grouping) {
      if (bytes[0] > 0) layers[name + source] = bytes[0];
    }
    return layers;
  };
  using Layers = std::map<std::string, double>;
  EXPECT_EQ(layers_at(before, &MemoryCurve::by_category),
            (Layers{{"other", 301}, {"gradients", 20}, {"activations", 50}}));
  EXPECT_EQ(layers_at(script.now(), &MemoryCurve::by_category),
            (Layers{{"parameters", 300}, {"other", 1}, {"gradients", 20}, {"activations", 50}}));
  EXPECT_EQ(layers_at(script.now(), &MemoryCurve::by_line),
            (Layers{{"/src/train.py:3model.cuda()", 300}, {"/src/train.py:9loss.backward()", 70}, {"", 1}}));
}

TEST(Curves, MarkStepsOnlyWhereThereAreFew) {
  Script script{{.tick = Time{10}}};
  for (std::uint64_t number = 1; number <= 100; ++number) script.add(StepEnded{number});
  const auto history = script.history();
  EXPECT_TRUE(history->step_ends(history->extent(), 99).empty());
  const std::vector<StepMark> marks = history->step_ends({Time{200}, Time{230}}, 4);
  ASSERT_EQ(marks.size(), 4);
  EXPECT_EQ(marks.front().number, 20);
  EXPECT_EQ(marks.back().time, Time{230});
}

TEST(Curves, JoinShortActivitiesAndKeepLongOnesApartAtAnyZoom) {
  constexpr std::uint64_t op_count = 140'000;
  Script script{{.tick = Time{1}, .checkpoint_every = 50'000}};
  for (std::uint64_t count = 0; count < op_count; ++count) script.activity(Activity::Kind::op, "gemm", Time{9}, 2);
  script.add(Activity{.kind = Activity::Kind::scope, .name = script.text("epoch"), .duration = script.now()});
  const auto history = script.history();

  const std::vector<ActivityMark> whole = history->activities(history->extent(), 100);
  EXPECT_EQ(whole.size(), 101);
  EXPECT_EQ(count_in(whole, Activity::Kind::op), op_count);
  EXPECT_EQ(whole[0].bytes, 2 * whole[0].count);

  const std::vector<ActivityMark> zoomed = history->activities({Time{600'005}, Time{600'105}}, 100);
  ASSERT_EQ(zoomed.size(), 12);
  EXPECT_EQ(zoomed[0].when, (Interval{Time{600'001}, Time{600'010}}));
  EXPECT_EQ(count_in(zoomed, Activity::Kind::op), 11);
  EXPECT_EQ(zoomed.back().first.name, script.text("epoch"));
}

TEST(Curves, GiveASeriesValueAtTheEndOfEachStep) {
  Script script{{.tick = Time{10}}};
  const SeriesId series = script.series("hits");
  for (const double value : {1.0, 2.0, 2.0, 5.0}) script.reading("hits", {}, value);
  const std::vector<double> values = script.history()->readings(series, {Time{}, Time{50}}, 5);
  EXPECT_TRUE(std::isnan(values[0]));
  EXPECT_EQ(std::vector(values.begin() + 1, values.end()), (std::vector{1.0, 2.0, 2.0, 5.0}));
  EXPECT_TRUE(std::isnan(script.history()->readings(SeriesId{2}, {Time{}, Time{50}}, 1)[0]));
}

TEST(Curves, ThinReadingsToTheLastOfEachCell) {
  ReadingTracks tracks;
  Resolution resolution;
  for (int time = 0; time < 1024; ++time) {
    tracks.add(SeriesId{1}, Time{time}, time, resolution);
    resolution.fit(tracks.size(), 100, [&] { return tracks.downsample(resolution); });
  }
  EXPECT_EQ(resolution.width(), Time{16});
  EXPECT_EQ(tracks.size(), 64);
  tracks.forget_before(Time{600});
  EXPECT_EQ(tracks.size(), 28);
  EXPECT_EQ(tracks.values(SeriesId{1}, {{Time{512}, Time{1024}}, 2}), (std::vector{767.0, 1023.0}));
}

}  // namespace
}  // namespace tidemark::test

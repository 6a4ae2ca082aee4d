#include "tidemark/recording/history.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "analysis/reader/fair_mutex.hpp"
#include "analysis/reader/ingester.hpp"
#include "analysis/reader/line_layers.hpp"
#include "analysis/reader/memory_cost.hpp"
#include "analysis/reader/player.hpp"
#include "analysis/reader/steps.hpp"
#include "analysis/reader/tracks.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t groups_in_a_curve = 7;
static_assert(category_names.size() <= groups_in_a_curve);
/// About half a second's work. A longer interval is shown from the rollup, however coarse.
constexpr std::uint64_t max_refined_events = 5'000'000;

}  // namespace

/// The locks nest in the order in which they are declared. No chunk is played again under `rollup_mutex`.
struct History::State {
  using Part = Resolution Tracks::Resolutions::*;

  /// A second, finer rollup of only the interval that the user has zoomed in on.
  struct Detail {
    Interval covers;
    Player player;
    Tracks tracks;
  };

  explicit State(std::size_t max_bytes) : ingester{max_bytes} {}

  auto read(const auto& look) {
    const std::scoped_lock lock{rollup_mutex};
    return look(std::as_const(ingester));
  }

  void change(const auto& act) {
    const std::scoped_lock latest_lock{latest_mutex};
    const std::scoped_lock summary_lock{rollup_mutex};
    act(ingester);
  }

  ReadLimit limit() {
    return read([](const Ingester& in) { return in.limit(); });
  }

  std::shared_ptr<const HeapModel> copy_latest() {
    const std::scoped_lock lock{latest_mutex};
    if (!latest || latest_revision != ingester.revision()) {
      latest = nullptr;  // so that there are not three at once
      require_room_for_rows(ingester.latest(), ingester.limit());
      latest = std::make_shared<const HeapModel>(ingester.latest());
      latest_revision = ingester.revision();
    }
    return latest;
  }

  /// A cursor mostly moves forward, and then the last moment is a nearer start than the checkpoint.
  std::shared_ptr<const HeapModel> rebuild(Time time) {
    const std::scoped_lock lock{moment_mutex};
    if (time == moment_time) return moment.model();
    bool is_running = false;
    const LogEntries entries = read([&](const Ingester& in) {
      const std::uint64_t checkpoint = in.log().checkpoint_for(time);
      is_running = moment_time < time && moment.next() > checkpoint;
      return in.log().entries(is_running ? moment.next() : checkpoint, time);
    });
    moment_time = Time::max();
    moment = is_running ? moment.fork() : Player{entries.front()->serial};
    moment.play(entries, time, limit(), {});
    require_room_for_rows(*moment.model(), limit());
    moment_time = time;
    return moment.model();
  }

  /// Whether reading the interval's chunks would show much more than the rollup does, and soon enough.
  static bool needs_detail(const Ingester& in, Part part, const Steps& steps) {
    const Interval extent = in.log().extent();
    return !(in.tracks().resolutions().*part).resolves(steps) && steps.span() <= (extent.end - extent.begin) / 2 &&
           in.log().events_in(steps.interval()) <= max_refined_events;
  }

  /// Makes the detail cover the steps, and on to `until`. One that has begun early enough is only lengthened, so a view
  /// that follows a running program reads each chunk once.
  const Detail& refine(Part part, const Steps& steps, Time until) {
    const Time begin = steps.interval().begin;
    const bool serves = detail && detail->covers.begin <= begin &&
                        ((detail->tracks.resolutions().*part).resolves(steps) ||
                         (detail->covers.end - detail->covers.begin) / 2 <= until - begin);
    bool is_running = false;
    const LogEntries entries = read([&](const Ingester& in) {
      const std::uint64_t checkpoint = in.log().checkpoint_for(begin - Time{1});
      is_running = serves && detail->player.next() > checkpoint;
      return in.log().entries(is_running ? detail->player.next() : checkpoint, until);
    });

    std::span rest{entries};
    if (!is_running) {
      detail = std::make_unique<Detail>(
          Detail{.covers = {begin, begin - Time{1}}, .player = Player{entries.front()->serial}});
      detail->player.play(rest, begin - Time{1}, limit(), {});
      detail->tracks.restart(*detail->player.model());
      rest = rest.subspan(detail->player.next() - entries.front()->serial);
    }
    if (until > detail->covers.end && !rest.empty()) {
      detail->player.play(rest, until, limit(), {.tracks = &detail->tracks});
      detail->covers.end = std::min(until, rest.back()->when.end);
    }
    return *detail;
  }

  /// Asks the rollup if that is fine enough, and otherwise the detail.
  auto ask(Part part, const Steps& steps, const auto& question) {
    auto answer = read([&](const Ingester& in) {
      return needs_detail(in, part, steps) ? std::nullopt : std::optional{question(in.tracks())};
    });
    if (answer) return std::move(*answer);
    const std::scoped_lock lock{detail_mutex};
    return question(refine(part, steps, steps.interval().end).tracks);
  }

  std::mutex detail_mutex;
  std::unique_ptr<Detail> detail;

  std::mutex moment_mutex;
  Player moment;
  Time moment_time = Time::max();

  /// Enough to read the ingester, so that curves can be drawn while a large model is being copied.
  FairMutex latest_mutex;
  std::shared_ptr<const HeapModel> latest;
  std::uint64_t latest_revision = 0;

  FairMutex rollup_mutex;
  Ingester ingester;  ///< changed under the last two locks together
};

History::History(std::size_t max_bytes) : state_{std::make_unique<State>(max_bytes)} {}

History::~History() = default;

void History::expect_bytes(std::uint64_t count) {
  state_->change([&](Ingester& ingester) { ingester.expect_bytes(count); });
}

void History::append(Chunk chunk, Reload reload) {
  state_->change([&](Ingester& ingester) { ingester.append(std::move(chunk), std::move(reload)); });
}

void History::note_gap() {
  state_->change([](Ingester& ingester) { ingester.note_gap(); });
}

std::uint64_t History::revision() const noexcept { return state_->ingester.revision(); }

std::uint64_t History::event_count() const noexcept { return state_->ingester.event_count(); }

Interval History::extent() const {
  return state_->read([](const Ingester& in) { return in.log().extent(); });
}

ReadLimit History::read_limit() const { return state_->limit(); }

std::vector<Interval> History::gaps() const {
  return state_->read([](const Ingester& in) { return in.gaps(); });
}

std::shared_ptr<const HeapModel> History::at(Time time) const {
  if (time == Time::max()) return state_->copy_latest();
  const Interval known = extent();
  time = std::max(time, known.begin);
  if (time >= known.end) {
    auto latest = state_->copy_latest();
    if (latest->time() <= time) return latest;  // unless more has just come
  }
  return state_->rebuild(time);
}

History::Peak History::peak(HeapId heap) const {
  return state_->read([&](const Ingester& in) {
    const Peak found = in.tracks().heap(heap).peak();
    return found.requested != 0 ? found : Peak{.time = in.log().extent().begin};
  });
}

std::vector<Staircase> History::staircases() const {
  return state_->read([](const Ingester& in) { return in.growth().staircases(in.latest()); });
}

std::uint64_t History::peak_parameter_bytes() const {
  return state_->read([](const Ingester& in) { return in.growth().peak_parameter_bytes(); });
}

MemoryCurve History::memory(HeapId heap, Interval interval, std::size_t steps) const {
  const Steps cut{interval, steps};
  LayerGroups groups = state_->read(
      [&](const Ingester& in) { return in.tracks().heap(heap).greatest(groups_in_a_curve, Shares::max_top_groups); });
  std::shared_ptr<const HeapModel> model;
  for (NamedGroup& group : groups[static_cast<std::size_t>(Grouping::line)]) {
    if (!group.awaits_name) continue;
    if (!model) model = latest();
    name_by_line(group, *model);
  }
  MemoryCurve curve = state_->ask(&Tracks::Resolutions::memory, cut,
                                  [&](const Tracks& tracks) { return tracks.heap(heap).curve(cut, groups); });
  curve.by_line = merge_lines(std::move(curve.by_line), groups_in_a_curve);
  return curve;
}

std::vector<StepMark> History::step_ends(Interval interval, std::size_t most) const {
  return state_->read([&](const Ingester& in) {
    const std::deque<StepMark>& all = in.tracks().step_ends();
    const auto first = std::ranges::lower_bound(all, interval.begin, {}, &StepMark::time);
    const auto last = std::ranges::upper_bound(first, all.end(), interval.end, {}, &StepMark::time);
    return std::cmp_less_equal(last - first, most) ? std::vector(first, last) : std::vector<StepMark>{};
  });
}

std::vector<double> History::readings(SeriesId series, Interval interval, std::size_t steps) const {
  const Steps cut{interval, steps};
  return state_->ask(&Tracks::Resolutions::readings, cut,
                     [&](const Tracks& tracks) { return tracks.readings().values(series, cut); });
}

std::vector<ActivityMark> History::activities(Interval interval, std::size_t steps) const {
  if (steps == 0) return {};
  const Steps cut{interval, steps};
  const auto part = &Tracks::Resolutions::activities;
  const std::optional<Time> cell_width = state_->read([&](const Ingester& in) {
    return State::needs_detail(in, part, cut) ? std::optional{in.tracks().resolutions().activities.width()}
                                              : std::nullopt;
  });

  // An activity is recorded when it ends. The detail extends far enough past the interval that any activity which ends
  // even later, and overlaps the interval, is too long for the rollup to have merged it with others.
  ActivityTrack result{cut.interval().begin, cut.width()};
  Time detailed_until = Time::min();
  if (cell_width) {
    const std::scoped_lock lock{state_->detail_mutex};
    const Time until = std::min(cut.interval().end + (2 * std::min(*cell_width, max_time)), extent().end);
    const State::Detail& detail = state_->refine(part, cut, until);
    result.add_from(detail.tracks.activities(), cut.interval());
    detailed_until = std::max(until, detail.covers.end);
  }
  state_->read([&](const Ingester& in) { result.add_from(in.tracks().activities(), cut.interval(), detailed_until); });
  return result.marks();
}

std::vector<WorkMark> History::device_work(Interval interval, std::size_t steps) const {
  if (steps == 0) return {};
  const Steps cut{interval, steps};
  const auto part = &Tracks::Resolutions::work;

  // Device work is recorded long after it has ended. The detail must extend until all the work that the rollup has
  // merged was recorded.
  std::vector<WorkMark> marks;
  Time until = Time::min();
  const bool refines = state_->read([&](const Ingester& in) {
    marks = in.tracks().work().marks_in(cut.interval());
    for (const WorkMark& mark : marks) {
      if (mark.count > 1) until = std::max(until, mark.reported_at);
    }
    const Interval wanted{cut.interval().begin, until};
    return wanted.begin <= wanted.end && State::needs_detail(in, part, cut) &&
           in.log().events_in(wanted) <= max_refined_events;
  });
  if (refines) {
    const std::scoped_lock lock{state_->detail_mutex};
    const State::Detail& detail = state_->refine(part, cut, until);
    std::erase_if(marks, [&](const WorkMark& mark) { return mark.reported_at <= detail.covers.end; });
    std::ranges::copy(detail.tracks.work().marks_in(cut.interval()), std::back_inserter(marks));
  }
  return WorkTrack{std::move(marks), cut.width()}.marks();
}

std::vector<StreamLoad> History::device_streams() const {
  std::vector<StreamLoad> loads;
  state_->read([&](const Ingester& in) {
    for (const auto& [stream, load] : in.tracks().streams()) loads.push_back(load);
  });
  return loads;
}

void History::replay(const std::function<void(const Event&, const HeapModel& before)>& visit) const {
  const LogEntries entries =
      state_->read([](const Ingester& in) { return in.log().entries(in.log().checkpoint_for(Time::min()), max_time); });
  Player{}.play(entries, max_time, state_->limit(), {.visit = visit});
}

}  // namespace tidemark::recording

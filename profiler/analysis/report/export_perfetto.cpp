#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include <fmt/format.h>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/locality.hpp"

#include "analysis/findings/heap_changes.hpp"
#include "analysis/report/exporters.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// A point for each of ten million events is more than Perfetto can load. So time is cut into this many windows, and
/// of each a heap's counter has the fullest moment and the last.
constexpr double counter_windows = 20'000;
/// For events whose thread was not noted. No thread of Linux has so high an id.
constexpr std::uint32_t unknown_thread = 1U << 30;
constexpr std::size_t max_tracks_of_a_stream = 32;
/// The metrics that become counters, by the start of their names.
constexpr auto plotted_metrics = std::to_array<std::string_view>(
    {"tidemark_cache_", "tidemark_kernel_records_dropped_total", "tidemark_device_memory_bytes",
     "tidemark_workspace_used_bytes", "tidemark_memory_overflowed_bytes", "tidemark_memory_offloaded_bytes",
     "tidemark_memory_asleep_bytes"});

double microseconds(Time time) { return std::chrono::duration<double, std::micro>{time}.count(); }

std::string_view name_of(Activity::Kind kind) {
  constexpr std::array<std::string_view, 6> names{"scope", "op", "upload", "download", "peer copy", "spill"};
  const auto index = static_cast<std::size_t>(kind);
  return index < names.size() ? names[index] : "activity";
}

class TraceWriter {
 public:
  /// `end` names what the events refer to.
  TraceWriter(const HeapModel& end, Interval extent, ReadLimit limit, std::FILE* out)
      : end_{end},
        window_{std::max((microseconds(extent.end) - microseconds(extent.begin)) / counter_windows, 0.001)},
        limit_{limit},
        out_{out} {
    const std::string name = fmt::format("{}, on {}", end.process().command, device_names(end));
    fmt::print(out_,
               R"({{"displayTimeUnit":"ns","traceEvents":[)"
               "\n"
               R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":{}}}}})",
               end.process().id, to_text(name));
  }

  void add(const Event& event, const HeapModel& before) {
    if (const auto* activity = std::get_if<Activity>(&event.body)) {
      add_slice(event.time, *activity);
    } else if (const auto* work = std::get_if<DeviceWork>(&event.body)) {
      hold(2 * sizeof(Run));  // the vector doubles
      runs_.push_back({event.time - work->ago - work->duration, *work});
    } else if (const auto* refused = std::get_if<Refused>(&event.body)) {
      add_mark(event.time - refused->ago, "out of memory", refused->origin,
               {{"bytes", refused->bytes}, {"explanation", refused->explanation}});
    } else if (const auto* check = std::get_if<LocalityChecked>(&event.body); check != nullptr && !check->usable) {
      const std::string_view verdict = end_.text(check->verdict);
      add_mark(event.time, is_verdict_on_a_copy(verdict) ? "pageable copy" : "unusable pointer", check->origin,
               {{"verdict", verdict}});
    } else if (const auto* dropped = std::get_if<Dropped>(&event.body)) {
      add_mark(event.time, "events dropped", {}, {{"count", dropped->count}});
    } else if (const auto* reading = std::get_if<Reading>(&event.body)) {
      if (reading->value != before.value(reading->series).value_or(0)) add_reading(event.time, *reading);
    }
  }

  void add_heap_state(Time time, const HeapFigures& heap) {
    const Point point{time, heap.bytes};
    const double window = std::floor(microseconds(time) / window_);
    Counter& counter = counters_[heap.heap.id];
    if (counter.window != window) {
      write_window(heap.heap.id, counter);
      counter.window = window;
      counter.fullest = point;
    }
    if (point.bytes.requested > counter.fullest.bytes.requested) counter.fullest = point;
    counter.last = point;
  }

  void finish() {
    // Device work is recorded in no particular order, and must be sorted to be laid out on tracks.
    std::ranges::sort(runs_, {}, &Run::start);
    for (const Run& run : runs_) add_run(run);
    for (auto& [heap, counter] : counters_) write_window(heap, counter);
    fmt::print(out_, "\n]}}\n");
  }

 private:
  struct Point {
    Time time{};
    Ledger bytes;
  };
  struct Counter {
    std::optional<double> window;
    Point fullest;
    Point last;
    Ledger written;
    std::string name;  ///< as JSON
  };

  struct Run {
    Time start{};
    DeviceWork work;
  };
  /// Slices on one track must nest, so work that overlaps on a stream, as a graph's may, takes further tracks.
  struct Track {
    std::uint32_t id = 0;
    Time free_from{};
  };

  /// Counts memory that is kept until the end against the read limit.
  void hold(std::size_t bytes) {
    held_bytes_ += bytes;
    limit_.require(held_bytes_);
  }

  /// `name` is JSON, and `rest` more fields.
  void write(char phase, double at, std::string_view name, std::string_view rest) {
    fmt::print(out_, ",\n{{\"ph\":\"{}\",\"pid\":{},\"ts\":{:.3f},\"name\":{},{}}}", phase, end_.process().id, at, name,
               rest);
  }

  void write_window(HeapId heap, Counter& counter) {
    if (counter.name.empty()) counter.name = to_text(heap_name(end_, heap));
    for (const auto& [time, bytes] : {counter.fullest, counter.last}) {
      if (std::exchange(counter.written, bytes) == bytes) continue;
      write('C', microseconds(time), counter.name,
            fmt::format(R"("args":{{"requested":{},"padding":{},"pending":{},"cached":{}}})", bytes.requested,
                        bytes.padding, bytes.pending, bytes.cached));
    }
  }

  void add_slice(Time end, const Activity& activity) {
    const std::string_view kind = name_of(activity.kind);
    const std::string_view text = end_.text(activity.name);
    const bool is_named = activity.kind == Activity::Kind::scope || activity.kind == Activity::Kind::op;
    const double duration = microseconds(std::max(activity.duration, Time{}));
    const std::string moved = is_named ? "" : fmt::format(R"(,"reason":{},"bytes":{})", to_text(text), activity.bytes);
    const std::string device = activity.device == TextId{} ? "" : R"(,"device":)" + to_text(end_.text(activity.device));
    write('X', microseconds(end) - duration, to_text(is_named ? text : kind),
          fmt::format(R"("cat":"{}","tid":{},"dur":{:.3f},"args":{{{}{}{}}})", kind, thread_of(activity.origin),
                      duration, fields_of(activity.origin), device, moved));
  }

  void add_run(const Run& run) {
    const DeviceWork& work = run.work;
    const std::uint32_t track = track_for(run);
    const std::string bytes = work.kind == DeviceWork::Kind::kernel ? "" : fmt::format(R"(,"bytes":{})", work.bytes);
    write('X', microseconds(run.start), to_text(end_.text(work.name)),
          fmt::format(R"("cat":"{}","tid":{},"dur":{:.3f},"args":{{{}{}}})", to_string(work.kind), track,
                      microseconds(work.duration), fields_of(work.origin), bytes));

    // A flow begins in whatever slice is open on the thread, and with none it would be an error.
    const Origin& origin = end_.origin(work.origin);
    if (work.lead <= Time{} || (origin.label == TextId{} && origin.scope == ScopeId{})) return;
    ++flow_count_;
    write('s', microseconds(run.start - work.lead), R"("launch")",
          fmt::format(R"("cat":"launch","tid":{},"id":{})", thread_of(work.origin), flow_count_));
    write('f', microseconds(run.start), R"("launch")",
          fmt::format(R"("cat":"launch","tid":{},"id":{},"bp":"e")", track, flow_count_));
  }

  /// Names it when it is first used.
  std::uint32_t track_for(const Run& run) {
    const DeviceWork& work = run.work;
    std::vector<Track>& tracks = tracks_[{work.device, work.stream}];
    auto track = std::ranges::find_if(tracks, [&](const Track& one) { return one.free_from <= run.start; });
    if (track == tracks.end() && tracks.size() == max_tracks_of_a_stream) --track;
    if (track == tracks.end()) {
      const std::string name = fmt::format("{} stream {}{}", end_.text(work.device), work.stream,
                                           tracks.empty() ? "" : fmt::format(" ({})", tracks.size() + 1));
      track = tracks.insert(track, {.id = unknown_thread + ++track_count_});
      write('M', 0, R"("thread_name")", fmt::format(R"("tid":{},"args":{{"name":{}}})", track->id, to_text(name)));
    }
    track->free_from = run.start + work.duration;
    return track->id;
  }

  void add_mark(Time time, std::string_view name, OriginId origin, const Json& details) {
    write('i', microseconds(time), to_text(name),
          fmt::format(R"("cat":"fault","tid":{},"s":"t","args":{{{},{}}})", thread_of(origin), fields_of(origin),
                      inside_braces(details)));
  }

  void add_reading(Time time, const Reading& reading) {
    const auto index = static_cast<std::size_t>(reading.series) - 1;
    if (index >= end_.series().size() || !std::isfinite(reading.value)) return;
    const Series& series = end_.series()[index];
    if (std::ranges::none_of(plotted_metrics, [&](auto start) { return series.metric.starts_with(start); })) return;
    std::string name = series.metric;
    for (const auto& [label, value] : series.labels) {
      if (label != "uuid") name.append(" ").append(value);  // within a process, the device's name says as much
    }
    write('C', microseconds(time), to_text(name), fmt::format(R"("args":{{"value":{}}})", reading.value));
  }

  /// Names the thread's track when it is first seen.
  std::uint32_t thread_of(OriginId origin) {
    const std::uint32_t noted = end_.origin(origin).thread;
    const std::uint32_t thread = noted == 0 ? unknown_thread : noted;
    if (threads_.insert(thread).second) {
      const char* const name = noted == 0 ? "unknown thread" : noted == end_.process().id ? "main thread" : "thread";
      write('M', 0, R"("thread_name")", fmt::format(R"("tid":{},"args":{{"name":"{}"}})", thread, name));
    }
    return thread;
  }

  const std::string& fields_of(OriginId origin) {
    const auto [entry, is_new] = fields_.try_emplace(origin);
    if (is_new) {
      const Site site = site_of(end_, origin);
      entry->second = inside_braces({{"line", short_place(site)},
                                     {"label", site.label},
                                     {"scopes", site.scopes},
                                     {"stream", end_.text(end_.origin(origin).stream)}});
      hold(entry->second.size());
    }
    return entry->second;
  }

  static std::string inside_braces(const Json& object) {
    const std::string text = to_text(object);
    return text.substr(1, text.size() - 2);
  }

  const HeapModel& end_;
  double window_;  ///< in microseconds
  ReadLimit limit_;
  std::uint64_t held_bytes_ = 0;
  std::FILE* out_;
  std::map<HeapId, Counter> counters_;
  std::set<std::uint32_t> threads_;
  std::unordered_map<OriginId, std::string> fields_;
  std::vector<Run> runs_;
  std::map<DeviceStream, std::vector<Track>> tracks_;
  std::uint32_t track_count_ = 0;
  std::uint64_t flow_count_ = 0;
};

}  // namespace

void write_perfetto(const History& history, std::FILE* out) {
  const auto end = history.latest();
  TraceWriter writer{*end, history.extent(), history.read_limit(), out};
  replay_with_heaps(
      history, [&writer](const Event& event, const HeapModel& before) { writer.add(event, before); },
      [&writer](Time time, const HeapFigures& heap) { writer.add_heap_state(time, heap); });
  writer.finish();
}

}  // namespace tidemark::command

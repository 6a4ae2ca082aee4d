#include "analysis/reader/snapshot/snapshot.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <tsl/robin_map.h>

#include "tidemark/error.hpp"
#include "tidemark/read_limit.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/units.hpp"

namespace tidemark::recording::snapshot {
namespace {

/// PyTorch rounds every request up to a multiple of this.
constexpr std::uint64_t min_block_bytes = 512;
/// C++ templates have longer names, which no tool shows whole.
constexpr std::size_t max_name_bytes = 1024;
/// About what importing takes for each block, segment or entry of a trace.
constexpr std::uint64_t bytes_per_record = 256;

/// The place of `key` in `table`, to which `make()` is added if the key is new.
template <class Places, class Table>
std::uint32_t place_in(Table& table, Places& places, const typename Places::key_type& key, const auto& make) {
  const auto [entry, is_new] = places.try_emplace(key, static_cast<std::uint32_t>(table.size()));
  if (is_new) table.push_back(make());
  return entry->second;
}

class SnapshotReader {
 public:
  using Value = Pickle::Value;
  using Kind = Pickle::Kind;
  using Items = std::span<const Value>;

  SnapshotReader(Pickle& pickle, std::uint64_t pickle_bytes)
      : pickle_{pickle}, items_left_{max_items_per_byte * pickle_bytes} {
    limit_.note_input_size(pickle_bytes);
  }

  Snapshot read(Value root) && {
    const Items top = Pickle::kind_of(root) == Kind::dict ? visit(root) : Items{};
    const Value segments = Pickle::kind_of(root) == Kind::list ? root : find(top, key_.segments);
    if (Pickle::kind_of(segments) != Kind::list) refuse("it has no list of \"segments\"");
    for (const Value segment : visit(segments)) read_segment(dict(segment, "a segment"));

    std::uint64_t device = 0;
    for (const Value trace : list(top, key_.device_traces)) {
      if (Pickle::kind_of(trace) != Kind::list) refuse("a device's trace is not a list");
      read_trace(visit(trace), device_number(device++));
    }
    const Time start = put_trace_in_order();
    if (has_times_) {
      snapshot_.started_at = start.count();
      for (const Value annotation : list(top, key_.external_annotations)) read_annotation(annotation, start);
      std::ranges::stable_sort(snapshot_.annotations, {}, &Annotation::time);
    }
    return std::move(snapshot_);
  }

 private:
  /// The texts that are looked for, as handles, so that finding one compares no letters.
  struct Words {
    Pickle& in;
    // clang-format off
    Value segments = in.add_text("segments"), device_traces = in.add_text("device_traces"),
          external_annotations = in.add_text("external_annotations"), stage = in.add_text("stage"),
          device = in.add_text("device"), address = in.add_text("address"), total_size = in.add_text("total_size"),
          stream = in.add_text("stream"), segment_pool_id = in.add_text("segment_pool_id"),
          blocks = in.add_text("blocks"), size = in.add_text("size"), requested_size = in.add_text("requested_size"),
          state = in.add_text("state"), history = in.add_text("history"), real_size = in.add_text("real_size"),
          action = in.add_text("action"), addr = in.add_text("addr"), device_free = in.add_text("device_free"),
          time_us = in.add_text("time_us"), pool_id = in.add_text("pool_id"), padding = in.add_text("padding"),
          category = in.add_text("category"), user_metadata = in.add_text("user_metadata"),
          frames = in.add_text("frames"), filename = in.add_text("filename"), line = in.add_text("line"),
          name = in.add_text("name"), source = in.add_text("source"), is_users = in.add_text("is_users");
    // clang-format on
  };

  struct NamedAction {
    Value name;
    TraceEntry::Action action;
  };

  [[noreturn]] static void refuse(std::string_view cause) {
    throw InvalidInput{fmt::format("it is a pickle, but not a PyTorch memory snapshot: {}", cause)};
  }

  /// Every look at a container goes through here, which bounds the time that shared ones can take.
  Items visit(Value container) {
    const Items items = pickle_.items(container);
    if (items.size() > items_left_) {
      throw InvalidInput{
          fmt::format("the pickle repeats its values past the limit of {} for each of its bytes", max_items_per_byte)};
    }
    items_left_ -= items.size();
    return items;
  }

  void charge(std::uint64_t bytes) { limit_.require(memory_ += bytes); }

  Items dict(Value value, std::string_view what) {
    if (Pickle::kind_of(value) != Kind::dict) refuse(fmt::format("{} is not a dict", what));
    return visit(value);
  }

  /// As in Python, the last of equal keys holds.
  static Value find(Items fields, Value key) noexcept {
    for (std::size_t end = fields.size(); end > 0; end -= 2) {
      if (fields[end - 2] == key) return fields[end - 1];
    }
    return Value::none;
  }

  /// Whether the value of `key` is there. If it is, it must be a list.
  bool has_list(Value value, Value key) const {
    if (value == Value::none) return false;
    if (Pickle::kind_of(value) != Kind::list) refuse(fmt::format("\"{}\" is not a list", pickle_.text(key)));
    return true;
  }

  Items list(Items fields, Value key) {
    const Value value = find(fields, key);
    return has_list(value, key) ? visit(value) : Items{};
  }

  std::optional<std::uint64_t> integer(Items fields, Value key) const { return pickle_.integer(find(fields, key)); }

  std::uint64_t required(Items fields, Value key, std::string_view of) const {
    const std::optional<std::uint64_t> number = integer(fields, key);
    if (!number) refuse(fmt::format("the \"{}\" of {} is missing, or is not a whole number", pickle_.text(key), of));
    return *number;
  }

  std::uint64_t size(Items fields, Value key, std::string_view of) const {
    const std::uint64_t bytes = required(fields, key, of);
    if (bytes > max_heap_bytes) refuse(fmt::format("{} is larger than {}", of, format_size(max_heap_bytes)));
    return bytes;
  }

  static std::uint8_t device_number(std::uint64_t number) {
    if (number >= max_devices) refuse(fmt::format("it has more than the limit of {} devices", max_devices));
    return static_cast<std::uint8_t>(number);
  }

  std::string short_text(Value value) {
    const std::string_view text = pickle_.text(value).substr(0, max_name_bytes);
    charge(bytes_per_record + text.size());
    return std::string{text};
  }

  std::uint32_t read_label(Value value) {
    if (pickle_.text(value).empty()) return 0;
    return place_in(snapshot_.labels, labels_, value, [&] { return short_text(value); });
  }

  std::uint32_t read_pool(Items fields, Value key) {
    const Items id = list(fields, key);
    if (id.size() != 2) return 0;
    const PrivatePool pool{pickle_.integer(id[0]).value_or(0), pickle_.integer(id[1]).value_or(0)};
    return place_in(snapshot_.pools, pools_, pool, [&] { return pool; });
  }

  std::uint32_t read_frame(Value frame) {
    if (const auto known = frames_by_handle_.find(frame); known != frames_by_handle_.end()) return known->second;
    const Items fields = dict(frame, "a frame");
    const Value file = find(fields, key_.filename);
    const Value function = find(fields, key_.name);
    const auto line = static_cast<std::uint32_t>(integer(fields, key_.line).value_or(0));
    const std::uint32_t place = place_in(snapshot_.frames, frames_, {file, function, line}, [&] {
      SourceFrame made{short_text(file), short_text(function), line, short_text(find(fields, key_.source))};
      if (const std::optional<std::uint64_t> is_users = integer(fields, key_.is_users)) made.is_users = *is_users != 0;
      return made;
    });
    // Old versions make each frame afresh for each stack, and then remembering them would only take memory.
    if (frames_by_handle_.size() < max_entries) frames_by_handle_.emplace(frame, place);
    return place;
  }

  std::uint32_t read_stack(Items fields) {
    const Value frames = find(fields, key_.frames);
    if (!has_list(frames, key_.frames)) return 0;
    // Equal lists share their items, so their address stands for the whole stack.
    const auto [entry, is_new] = stacks_by_items_.try_emplace(pickle_.items(frames).data());
    if (!is_new) return entry->second;

    std::vector<std::uint32_t> stack;
    for (const Value frame : visit(frames)) stack.push_back(read_frame(frame));
    return entry.value() = place_in(snapshot_.stacks, stacks_, stack, [&] { return stack; });
  }

  Context read_context(Items fields) {
    Context context{.stream = integer(fields, key_.stream).value_or(0),
                    .stack = read_stack(fields),
                    .label = read_label(find(fields, key_.user_metadata))};
    if (const std::string_view name = pickle_.text(find(fields, key_.category)); !name.empty()) {
      const auto* const known = std::ranges::find(snapshot_categories, name);
      context.category = known == snapshot_categories.end()
                             ? Category::other
                             : static_cast<Category>(known - snapshot_categories.begin());
    }
    return context;
  }

  void read_segment(Items fields) {
    charge(bytes_per_record);
    const Segment segment{.address = required(fields, key_.address, "a segment"),
                          .bytes = size(fields, key_.total_size, "a segment"),
                          .pool = read_pool(fields, key_.segment_pool_id),
                          .device = device_number(integer(fields, key_.device).value_or(0))};
    snapshot_.segments.push_back(segment);

    // Not every version gives a block's address, but in all of them the blocks fill the segment in order.
    const std::uint64_t stream = integer(fields, key_.stream).value_or(0);
    std::uint64_t address = segment.address;
    for (const Value value : list(fields, key_.blocks)) {
      const Items block = dict(value, "a block");
      const std::uint64_t span = size(block, key_.size, "a block");
      address = integer(block, key_.address).value_or(address);
      if (const std::string_view state = pickle_.text(find(block, key_.state)); state != "inactive") {
        if (!state.starts_with("active_")) refuse("a block is in the state " + quote(state));
        ActiveBlock active = read_block(block, span);
        active.address = address;
        active.context.stream = stream;
        active.context.pool = segment.pool;
        active.device = segment.device;
        active.pending = state != "active_allocated";
        snapshot_.blocks.push_back(active);
      }
      address += span;
    }
  }

  ActiveBlock read_block(Items fields, std::uint64_t span) {
    charge(bytes_per_record);
    std::optional<std::uint64_t> requested = integer(fields, key_.requested_size);
    // Before 2.1, the request and its stack were the first item of a history.
    if (const Items history = list(fields, key_.history); !history.empty()) {
      fields = dict(history.front(), "a block's history");
      requested = integer(fields, key_.real_size);
    }
    const std::uint64_t bytes = std::min(requested.value_or(span), span);
    return {.bytes = bytes, .padding = span - bytes, .context = read_context(fields)};
  }

  std::optional<TraceEntry::Action> action_named(Value name) const {
    const auto* const known = std::ranges::find(actions_, name, &NamedAction::name);
    return known == actions_.end() ? std::nullopt : std::optional{known->action};
  }

  /// Since 1970.
  std::optional<Time> read_time(Items fields) const {
    constexpr auto latest = std::chrono::floor<std::chrono::microseconds>(Time::max() / 2);
    const std::optional<std::uint64_t> time = integer(fields, key_.time_us);
    if (!time || *time == 0 || std::cmp_greater(*time, latest.count())) return std::nullopt;
    return std::chrono::microseconds{static_cast<std::int64_t>(*time)};
  }

  void read_trace(Items entries, std::uint8_t device) {
    constexpr std::string_view what = "an entry of the trace";
    charge(entries.size() * bytes_per_record);
    if (snapshot_.trace.empty()) snapshot_.trace.reserve(entries.size());
    Time time{};
    for (const Value value : entries) {
      const Items fields = dict(value, what);
      const std::optional<TraceEntry::Action> action = action_named(find(fields, key_.action));
      if (!action) continue;
      // A device's entries are in the order of its lock, even where the clock disagrees.
      time = std::max(time, read_time(fields).value_or(time));
      TraceEntry entry{.time = time,
                       .address = action == TraceEntry::Action::oom ? integer(fields, key_.device_free).value_or(0)
                                                                    : required(fields, key_.addr, what),
                       // An OOM may be for any size at all.
                       .bytes = action == TraceEntry::Action::oom ? required(fields, key_.size, what)
                                                                  : size(fields, key_.size, what),
                       .context = read_context(fields),
                       .device = device,
                       .action = *action};
      entry.context.pool = read_pool(fields, key_.pool_id);
      const std::uint64_t rounding = (min_block_bytes - (entry.bytes % min_block_bytes)) % min_block_bytes;
      entry.padding = static_cast<std::uint32_t>(integer(fields, key_.padding).value_or(rounding));
      snapshot_.trace.push_back(entry);
    }
  }

  /// Merges the devices' traces, and returns the moment from which their times now count.
  Time put_trace_in_order() {
    constexpr std::chrono::microseconds tick{1};
    std::vector<TraceEntry>& trace = snapshot_.trace;
    if (!std::ranges::is_sorted(trace, {}, &TraceEntry::time)) std::ranges::stable_sort(trace, {}, &TraceEntry::time);
    const auto first_timed = std::ranges::upper_bound(trace, Time{}, {}, &TraceEntry::time);
    has_times_ = first_timed != trace.end();
    const Time start = has_times_ ? first_timed->time - tick : Time{};
    Time last{};
    for (TraceEntry& entry : trace) {
      last = has_times_ ? std::max(last + Time{1}, std::min(entry.time - start, max_time / 2)) : last + tick;
      entry.time = last;
    }
    return start;
  }

  void read_annotation(Value value, Time start) {
    const Items fields = dict(value, "an annotation");
    const Time time = read_time(fields).value_or(start) - start;
    if (time <= Time{} || time > max_time / 2) return;
    const bool is_end = pickle_.text(find(fields, key_.stage)) == "END";
    snapshot_.annotations.push_back({time, read_label(find(fields, key_.name)), is_end});
  }

  Pickle& pickle_;
  Words key_{pickle_};
  std::array<NamedAction, 9> actions_{{
      {pickle_.add_text("alloc"), TraceEntry::Action::alloc},
      {pickle_.add_text("free_requested"), TraceEntry::Action::free_requested},
      {pickle_.add_text("free_completed"), TraceEntry::Action::free_completed},
      {pickle_.add_text("free"), TraceEntry::Action::free_requested},
      {pickle_.add_text("segment_alloc"), TraceEntry::Action::map},
      {pickle_.add_text("segment_map"), TraceEntry::Action::map},
      {pickle_.add_text("segment_free"), TraceEntry::Action::unmap},
      {pickle_.add_text("segment_unmap"), TraceEntry::Action::unmap},
      {pickle_.add_text("oom"), TraceEntry::Action::oom},
  }};
  std::uint64_t items_left_;
  ReadLimit limit_;
  std::uint64_t memory_ = 0;

  Snapshot snapshot_;
  bool has_times_ = false;
  // Places in the snapshot's tables.
  std::unordered_map<Value, std::uint32_t> labels_;
  std::map<PrivatePool, std::uint32_t> pools_{{PrivatePool{}, 0}};
  std::map<std::tuple<Value, Value, std::uint32_t>, std::uint32_t> frames_;
  std::unordered_map<Value, std::uint32_t> frames_by_handle_;
  std::map<std::vector<std::uint32_t>, std::uint32_t> stacks_{{{}, 0}};
  tsl::robin_pg_map<const Value*, std::uint32_t> stacks_by_items_;
};

}  // namespace

Snapshot read_snapshot(Pickle& pickle, Pickle::Value root, std::uint64_t pickle_bytes) {
  return SnapshotReader{pickle, pickle_bytes}.read(root);
}

}  // namespace tidemark::recording::snapshot

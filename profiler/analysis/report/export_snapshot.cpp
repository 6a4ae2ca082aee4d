#include <algorithm>
#include <charconv>
#include <chrono>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "tidemark/recording/peaks.hpp"
#include "tidemark/recording/stacks.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/heap_changes.hpp"
#include "analysis/report/device_trace.hpp"
#include "analysis/report/exporters.hpp"
#include "analysis/report/pickler.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// PyTorch's segments for blocks of up to 1 MiB are of this size.
constexpr std::uint64_t small_segment_bytes = 2_MiB;

/// A snapshot knows devices only by number. "cuda:N" keeps its own, and any other takes the lowest that is left.
std::map<std::uint64_t, std::vector<HeapId>> number_devices(std::vector<DevicePeak> devices) {
  std::ranges::sort(devices, {}, &DevicePeak::device);
  std::map<std::uint64_t, std::vector<HeapId>> numbered;
  std::erase_if(devices, [&](const DevicePeak& one) {
    constexpr std::string_view prefix = "cuda:";
    std::uint8_t number = 0;
    return one.device.starts_with(prefix) &&
           std::from_chars(one.device.data() + prefix.size(), std::to_address(one.device.end()), number).ec ==
               std::errc{} &&
           numbered.try_emplace(number, one.heaps).second;
  });
  std::uint64_t next = 0;
  for (const DevicePeak& one : devices) {
    while (!numbered.try_emplace(next, one.heaps).second) ++next;
  }
  return numbered;
}

class SnapshotWriter {
 public:
  SnapshotWriter(const History& history, std::FILE* out) : end_{history.latest()}, out_{out} {
    std::unordered_map<HeapId, DeviceTrace*> by_heap;
    for (const auto& [number, heaps] : number_devices(device_peaks(history, *end_))) {
      while (devices_.size() <= number) devices_.emplace(devices_.size(), history.extent().begin);
      for (const HeapId heap : heaps) by_heap[heap] = &devices_.at(number);
    }
    const Time start = history.extent().begin;
    history.replay([&](const Event& event, const HeapModel& before) {
      if (const auto found = by_heap.find(heap_of(event)); found != by_heap.end()) found->second->add(event, before);
      if (const auto* origin = std::get_if<Origin>(&event.body)) has_categories_ |= origin->category != Category::other;
      const auto* const step = std::get_if<StepEnded>(&event.body);
      if (step != nullptr && step->number > before.steps() && event.time > start) step_ends_.push_back(event.time);
    });
  }

  void write() {
    out_.write_dict([&] {
      out_.write("segments");
      out_.begin_list();
      for (const auto& [number, device] : devices_) {
        for (const auto& [begin, end] : device.segments()) append_segment(number, device, begin, end);
      }
      out_.write("device_traces");
      out_.write_list(devices_, [&](const auto& numbered) { write_trace(numbered.second); });
      out_.write("external_annotations");
      out_.begin_list();
      for (const Time time : step_ends_) append_step(time);
    });
    out_.finish();
  }

 private:
  void append_segment(std::uint64_t number, const DeviceTrace& device, std::uint64_t begin, std::uint64_t end) {
    const std::ranges::subrange blocks{device.blocks().lower_bound(begin), device.blocks().lower_bound(end)};
    const Origin& first = end_->origin(blocks.empty() ? OriginId{} : blocks.front().second.block.origin);
    const bool is_one_pool = std::ranges::all_of(
        blocks, [&](const auto& one) { return end_->origin(one.second.block.origin).pool == first.pool; });
    Ledger bytes;
    out_.write_dict([&] {
      out_.write("blocks");
      out_.begin_list();
      std::uint64_t next = begin;
      for (const auto& [address, live] : blocks) {
        append_gap(next, address);
        append_block(live.block, live.pending ? "active_pending_free" : "active_allocated");
        next = address + live.block.bytes + live.block.padding;
        (live.pending ? bytes.pending : bytes.requested) += live.block.bytes;
        (live.pending ? bytes.pending : bytes.padding) += live.block.padding;
      }
      append_gap(next, end);

      out_.field("device", number);
      out_.field("address", begin);
      out_.field("total_size", end - begin);
      out_.field("requested_size", bytes.requested);
      out_.field("allocated_size", bytes.requested + bytes.padding);
      out_.field("active_size", bytes.requested + bytes.padding + bytes.pending);
      // The viewer joins expandable segments only within a stream.
      out_.field("stream", device.is_expandable() ? 0 : stream_of(first));
      out_.field("segment_type", end - begin <= small_segment_bytes ? "small" : "large");
      out_.write("segment_pool_id");
      out_.write_pair(0, is_one_pool ? static_cast<std::uint64_t>(first.pool) : 0);
      out_.write("is_expandable");
      out_.write_bool(device.is_expandable());
      write_frames(OriginId{});
    });
    out_.append();
  }

  void append_gap(std::uint64_t begin, std::uint64_t end) {
    if (begin < end) append_block({.address = begin, .padding = end - begin}, "inactive");
  }

  void append_block(const Allocated& block, std::string_view state) {
    out_.write_dict([&] {
      out_.field("address", block.address);
      out_.field("size", block.bytes + block.padding);
      out_.field("requested_size", block.bytes);
      out_.field("state", state);
      write_owner(block.origin);
    });
    out_.append();
  }

  void write_trace(const DeviceTrace& device) {
    out_.write_list(device.entries(), [&](const DeviceTrace::Entry& entry) { write_entry(entry, device); });
    if (device.entries().empty()) return;
    // PyTorch ends a trace with this too. Its viewer fails on categories unless one entry's is "unknown".
    out_.write_dict([&] {
      out_.field("action", "snapshot");
      for (const char* key : {"addr", "size", "stream"}) out_.field(key, std::uint64_t{0});
      out_.field("time_us", microseconds_at(end_->time()));
      write_owner(OriginId{});
    });
    out_.append();
  }

  void write_entry(const DeviceTrace::Entry& entry, const DeviceTrace& device) {
    const Origin& origin = end_->origin(entry.subject.origin);
    out_.write_dict([&] {
      out_.field("action", name_of(entry.action, device.is_expandable()));
      // A recording does not say what was free at an OOM, and the viewer needs a number.
      out_.field(entry.action == DeviceTrace::Action::oom ? "device_free" : "addr", entry.subject.address);
      out_.field("size", entry.subject.bytes);
      out_.field("padding", entry.subject.padding);
      out_.field("stream", stream_of(origin));
      out_.field("time_us", microseconds_at(entry.time));
      if (origin.pool != TextId{}) {
        out_.write("pool_id");
        out_.write_pair(0, static_cast<std::uint64_t>(origin.pool));
      }
      write_owner(origin.id);
    });
  }

  void append_step(Time time) {
    for (const char* stage : {"START", "END"}) {
      out_.write_dict([&] {
        out_.field("stage", stage);
        out_.field("name", "Optimizer.step#step");
        out_.field("device", std::uint64_t{0});
        out_.field("time_us", microseconds_at(time));
      });
      out_.append();
    }
  }

  void write_owner(OriginId id) {
    const Origin& origin = end_->origin(id);
    if (origin.label != TextId{}) out_.field("user_metadata", end_->text(origin.label));
    if (has_categories_) {
      out_.field("category", snapshot::snapshot_categories.at(static_cast<std::size_t>(origin.category)));
    }
    write_frames(id);
  }

  void write_frames(OriginId origin) {
    out_.write("frames");
    write_shared(stacks_, origin,
                 [&] { out_.write_list(frames_of(origin), [&](const Frame& frame) { write_frame(frame); }); });
  }

  void write_frame(const Frame& frame) {
    write_shared(frames_, std::tuple{frame.file, frame.line, frame.function, frame.is_users}, [&] {
      out_.write_dict([&] {
        out_.field("filename", frame.file.empty() ? "??" : frame.file);
        out_.field("line", frame.line);
        out_.field("name", frame.function);
        if (!frame.source.empty()) out_.field("source", frame.source);
        out_.write("is_users");
        out_.write_bool(frame.is_users);
      });
    });
  }

  void write_shared(auto& known, const auto& key, const auto& write_value) {
    if (const auto found = known.find(key); found != known.end()) {
      out_.write(found->second);
    } else {
      write_value();
      known.emplace(key, out_.remember());
    }
  }

  /// A C++ caller gives its line, with or without a stack.
  std::vector<Frame> frames_of(OriginId id) {
    std::vector<Frame> frames = resolver_.resolve(*end_, id);
    const Origin& origin = end_->origin(id);
    if (origin.frame != FrameId{} || origin.file == TextId{}) return frames;
    const Frame site{.function = std::string{end_->text(origin.function)},
                     .file = std::string{end_->text(origin.file)},
                     .line = origin.line};
    auto place = std::ranges::find_if(
        frames, [&](const Frame& frame) { return frame.line == site.line && frame.file.ends_with(site.file); });
    if (place == frames.end()) place = frames.insert(frames.begin(), site);
    place->is_users = true;
    return frames;
  }

  static std::string_view name_of(DeviceTrace::Action action, bool is_expandable) {
    using enum DeviceTrace::Action;
    if (action == map) return is_expandable ? "segment_map" : "segment_alloc";
    if (action == unmap) return is_expandable ? "segment_unmap" : "segment_free";
    if (action == free_requested) return "free_requested";
    if (action == free_completed) return "free_completed";
    return action == alloc ? "alloc" : "oom";
  }

  /// The viewer only tells streams apart, and numbers them itself.
  std::uint64_t stream_of(const Origin& origin) const {
    return end_->text(origin.stream) == "default" ? 0 : static_cast<std::uint64_t>(origin.stream);
  }

  /// Since 1970.
  std::uint64_t microseconds_at(Time time) const {
    const Time start = std::clamp(Time{end_->process().started_at}, Time{}, Time::max() - max_time);
    return static_cast<std::uint64_t>(std::chrono::floor<std::chrono::microseconds>(start + time).count());
  }

  std::shared_ptr<const HeapModel> end_;
  std::map<std::uint64_t, DeviceTrace> devices_;  ///< with no number left out
  std::vector<Time> step_ends_;
  bool has_categories_ = false;
  StackResolver resolver_;
  Pickler out_;
  std::unordered_map<OriginId, Pickler::Memo> stacks_;
  std::map<std::tuple<std::string, std::uint32_t, std::string, bool>, Pickler::Memo> frames_;
};

}  // namespace

void write_snapshot(const History& history, std::FILE* out) { SnapshotWriter{history, out}.write(); }

}  // namespace tidemark::command

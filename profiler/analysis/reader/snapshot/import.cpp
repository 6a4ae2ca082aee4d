#include "analysis/reader/snapshot/import.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/heap_model.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/snapshot/lifetimes.hpp"
#include "analysis/reader/snapshot/origin_table.hpp"
#include "analysis/reader/snapshot/training.hpp"

namespace tidemark::recording::snapshot {
namespace {

/// Does for imported events what the recorder does for a program's: it packs them, and adds checkpoints.
class StreamWriter {
 public:
  explicit StreamWriter(const std::function<void(Chunk)>& deliver) : chunks_{deliver} {}

  const HeapModel& model() const noexcept { return model_; }

  /// Until `open`, events only build the state at time 0.
  void add(Event::Body body) {
    const Event event{now_, std::move(body)};
    model_.apply(event);
    if (!is_open_) return;
    chunks_.add(event);
    if (checkpoint_due(++since_checkpoint_, checkpoint_size_)) write_checkpoint();
  }

  void open() {
    write_checkpoint();
    is_open_ = true;
  }

  /// To `time`, or just past the last, as a time names one state of a heap.
  void advance(Time time) noexcept { now_ = std::max(time, now_ + Time{1}); }

  void close() {
    add(Ended{});
    chunks_.flush();
  }

 private:
  void write_checkpoint() {
    since_checkpoint_ = checkpoint_size_ = 0;
    chunks_.begin_checkpoint();
    model_.describe([this](const Event& event) {
      chunks_.add(event);
      ++checkpoint_size_;
    });
    chunks_.end_checkpoint();
  }

  ChunkWriter chunks_;
  HeapModel model_;
  Time now_{};
  bool is_open_ = false;
  std::uint64_t since_checkpoint_ = 0;
  std::uint64_t checkpoint_size_ = 0;
};

std::vector<FrameTraits> traits_of_frames(const Snapshot& snapshot) {
  std::vector<FrameTraits> traits;
  std::ranges::transform(snapshot.frames, std::back_inserter(traits), traits_of);
  return traits;
}

class Importer {
 public:
  Importer(const Snapshot& snapshot, const std::function<void(Chunk)>& deliver)
      : snapshot_{snapshot}, stream_{deliver} {}

  void run() {
    stream_.add(Process{.started_at = snapshot_.started_at});
    define_heaps();
    add_opening_state();
    stream_.open();
    for (const Change& change : lifetimes_.changes) {
      end_steps_before(change.time);
      stream_.advance(change.time);
      apply(change);
    }
    end_steps_before(Time::max());
    count_ooms();
    stream_.close();
  }

 private:
  void define_heaps() {
    std::array<bool, max_devices> is_used{};
    for (const Segment& segment : snapshot_.segments) is_used[segment.device] = true;
    for (const TraceEntry& entry : snapshot_.trace) is_used[entry.device] = true;
    for (std::size_t device = 0; device < max_devices; ++device) {
      if (!is_used[device]) continue;
      heaps_[device] = static_cast<HeapId>(stream_.model().heaps().size() + 1);
      stream_.add(Heap{.id = heaps_[device],
                       .device = origins_.text(fmt::format("cuda:{}", device)),
                       .kind = MemoryKind::device,
                       .held_at_exit = true,
                       .role = Heap::Role::cache,
                       .framework = origins_.text("PyTorch")});
    }
  }

  /// The segments at the end, with the trace undone.
  std::vector<Mapped> opening_mappings() const {
    HeapModel model{stream_.model()};
    for (const Segment& segment : snapshot_.segments) {
      model.apply({.body = Mapped{heaps_[segment.device], segment.address, segment.bytes}});
    }
    for (std::size_t place = snapshot_.trace.size(); place-- > 0;) {
      const TraceEntry& entry = snapshot_.trace[place];
      const bool was_present = entry.action == TraceEntry::Action::unmap;
      if (was_present || entry.action == TraceEntry::Action::map) {
        model.apply({.body = Mapped{heaps_[entry.device], entry.address, entry.bytes, was_present}});
      }
    }
    std::vector<Mapped> mappings;
    for (const HeapFigures& figures : model.heaps()) {
      std::ranges::copy(model.mappings(figures.heap.id), std::back_inserter(mappings));
    }
    return mappings;
  }

  void add_opening_state() {
    // The counters include these blocks, so that allocations less frees is what is live.
    std::map<HeapId, std::uint64_t> live_counts;
    for (const Lifetime& life : lifetimes_.all) {
      if (life.born == Lifetime::before_trace && !life.block.pending) ++live_counts[heaps_[life.block.device]];
    }
    for (const auto& [heap, count] : live_counts) stream_.add(HeapReset{.heap = heap, .allocations = count});
    for (const Mapped& mapped : opening_mappings()) stream_.add(mapped);
    for (const Lifetime& life : lifetimes_.all) {
      if (life.born == Lifetime::before_trace) stream_.add(Held{allocation_of(life), life.born, life.block.pending});
    }
  }

  Allocated allocation_of(const Lifetime& life) {
    const ActiveBlock& block = life.block;
    Context context = block.context;
    context.category = training_.category_of(life);
    return {heaps_[block.device], block.address, block.bytes, block.padding,
            origins_.origin(context, default_label(life))};
  }

  /// Says why a block has no line.
  TextId default_label(const Lifetime& life) {
    if (training_.is_from_backward_thread(life)) return origins_.text("backward pass");
    return life.born == Lifetime::before_trace && life.block.context.stack == 0 ? origins_.text("before the trace")
                                                                                : TextId{};
  }

  void apply(const Change& change) {
    if (change.kind == Change::Kind::other) {
      apply(snapshot_.trace[change.subject]);
      return;
    }
    const Lifetime& life = lifetimes_.all[change.subject];
    const HeapId heap = heaps_[life.block.device];
    if (change.kind == Change::Kind::allocate) {
      stream_.add(allocation_of(life));
    } else if (change.kind == Change::Kind::settle) {
      stream_.add(Settled{heap, life.block.address});
    } else {
      stream_.add(Freed{heap, life.block.address, change.kind == Change::Kind::free_pending});
    }
  }

  void apply(const TraceEntry& entry) {
    const HeapId heap = heaps_[entry.device];
    if (entry.action != TraceEntry::Action::oom) {
      stream_.add(Mapped{heap, entry.address, entry.bytes, entry.action == TraceEntry::Action::map});
      return;
    }
    ++oom_counts_[entry.device];
    stream_.add(
        Refused{.heap = heap,
                .bytes = entry.bytes,
                .origin = origins_.origin(entry.context),
                .explanation = fmt::format("PyTorch could not allocate {} on cuda:{}, which had {} free",
                                           format_size(entry.bytes), entry.device, format_size(entry.address))});
  }

  void end_steps_before(Time time) {
    for (const std::vector<Time>& ends = training_.step_ends(); steps_ < ends.size() && ends[steps_] < time;) {
      stream_.advance(ends[steps_]);
      stream_.add(StepEnded{++steps_});
    }
  }

  /// A model keeps only a few OOMs, and the tools take their number from this metric.
  void count_ooms() {
    for (const auto& [device, count] : oom_counts_) {
      const auto id = static_cast<SeriesId>(stream_.model().series().size() + 1);
      stream_.add(Series{id, "tidemark_ooms_total", {{"device", fmt::format("cuda:{}", device)}}});
      stream_.add(Reading{id, static_cast<double>(count)});
    }
  }

  const Snapshot& snapshot_;
  StreamWriter stream_;
  Lifetimes lifetimes_ = find_lifetimes(snapshot_);
  std::vector<FrameTraits> traits_ = traits_of_frames(snapshot_);
  Training training_{snapshot_, traits_};
  OriginTable origins_{snapshot_, traits_, [this](Event::Body body) { stream_.add(std::move(body)); }};
  std::array<HeapId, max_devices> heaps_{};
  std::map<unsigned, std::uint64_t> oom_counts_;
  std::size_t steps_ = 0;
};

/// The pickle's values are gone before the events are made.
Snapshot load_snapshot(const ReadBytes& read, std::uint64_t pickle_bytes) {
  if (pickle_bytes > max_pickle_bytes) {
    throw InvalidInput{fmt::format("it is a pickle of {}, and the limit is {}", format_size(pickle_bytes),
                                   format_size(max_pickle_bytes))};
  }
  Pickle pickle;
  const Pickle::Value root = unpickle(read, pickle);
  return read_snapshot(pickle, root, pickle_bytes);
}

}  // namespace

void import_snapshot(const ReadBytes& read, std::uint64_t pickle_bytes, const std::function<void(Chunk)>& deliver) {
  const Snapshot snapshot = load_snapshot(read, pickle_bytes);
  Importer{snapshot, deliver}.run();
}

}  // namespace tidemark::recording::snapshot

#include "tidemark/recording/heap_model.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <variant>

#include "model/buffer_table.hpp"
#include "model/definitions.hpp"
#include "model/heap_table.hpp"
#include "model/observations.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {

/// Checks the ids in each event, and gives it to the part that it concerns.
struct HeapModel::State {
  template <class Definition>
    requires requires(Definitions& all, const Definition& one) { all.apply(one); }
  void apply(const Definition& definition, Time /*now*/) {
    definitions.apply(definition);
  }

  void apply(const Heap& heap, Time /*now*/) {
    definitions.require(heap.device, heap.framework, heap.library);
    if (heap.parent != HeapId{}) heaps.require(heap.parent);
    heaps.apply(heap, definitions.texts[heap.device].text);
  }

  /// Takes a block that has ended out of its category, and puts one that has begun in its own.
  Released count_categories(HeapId heap, Released gone, Released begun = {}) {
    CategoryBytes& bytes = heaps.categories(heap);
    bytes[static_cast<std::size_t>(definitions.origins[gone.origin].category)] -= gone.bytes;
    bytes[static_cast<std::size_t>(definitions.origins[begun.origin].category)] += begun.bytes;
    return gone;
  }

  Released apply(const Allocated& allocated, Time now) {
    definitions.require(allocated.origin);
    return count_categories(allocated.heap, heaps.apply(allocated, now), {allocated.origin, allocated.bytes});
  }

  Released apply(const Held& held, Time /*now*/) {
    definitions.require(held.block.origin);
    return count_categories(held.block.heap, heaps.apply(held),
                            {held.block.origin, held.pending ? 0 : held.block.bytes});
  }

  Released apply(const Reassigned& reassigned, Time /*now*/) {
    definitions.require(reassigned.origin);
    const Released before = heaps.apply(reassigned);
    return count_categories(reassigned.heap, before, {reassigned.origin, before.bytes});
  }

  Released apply(const Freed& freed, Time /*now*/) { return count_categories(freed.heap, heaps.apply(freed)); }
  void apply(const Relocated& relocated, Time /*now*/) { heaps.apply(relocated); }
  void apply(const Offloaded& offloaded, Time /*now*/) { heaps.apply(offloaded); }
  void apply(const Mapped& mapped, Time /*now*/) { heaps.apply(mapped); }
  void apply(const Settled& settled, Time /*now*/) { heaps.apply(settled); }
  void apply(const HeapReset& reset, Time /*now*/) { heaps.apply(reset); }

  void apply(const Refused& refused, Time now) {
    heaps.require(refused.heap);
    definitions.require(refused.origin);
    observations.apply(refused, now);
  }

  void apply(const BufferChanged& changed, Time /*now*/) {
    definitions.require(changed.origin, changed.device, changed.type, changed.status, changed.workspace);
    buffers.apply(changed);
  }

  void apply(const BufferAccessed& accessed, Time now) {
    definitions.require(accessed.origin);
    buffers.apply(accessed, now, definitions.origins[accessed.origin].stream == TextId{});
  }

  void apply(const BufferReleased& released, Time /*now*/) { buffers.apply(released); }

  /// It leaves no state behind, but those who show it rely on these checks.
  void apply(const Activity& activity, Time now) const {
    if (activity.kind > Activity::Kind::spill) throw_out_of_range("kind of activity");
    definitions.require(activity.name, activity.device, activity.origin);
    before(now, activity.duration);
  }

  /// Nor does this.
  void apply(const DeviceWork& work, Time now) const {
    if (work.kind > DeviceWork::Kind::memset) throw_out_of_range("kind of work");
    definitions.require(work.name, work.device, work.origin);
    before(before(now, work.ago), work.duration);
    if (work.lead < -max_time || work.lead > max_time) throw_out_of_range("duration");
  }

  void apply(const LocalityChecked& checked, Time /*now*/) {
    definitions.require(checked.device, checked.origin, checked.verdict);
    observations.apply(checked);
  }

  void apply(const Bounced& bounced, Time /*now*/) {
    definitions.require(bounced.device, bounced.origin);
    observations.apply(bounced);
  }

  void apply(const Moved& moved, Time /*now*/) {
    heaps.require(moved.heap);
    definitions.require(moved.owner, moved.cause);
    observations.apply(moved);
  }

  void apply(const Reading& reading, Time /*now*/) {
    if (index_of(reading.series) >= definitions.series.all().size()) {
      throw_undefined("series", static_cast<std::uint32_t>(reading.series));
    }
    observations.apply(reading);
  }

  void apply(const HoldersFound& found, Time /*now*/) {
    for (const Holder& holder : found.holders) definitions.require(holder.origin);
    observations.apply(found);
  }

  void apply(const StepEnded& step, Time /*now*/) { steps = std::max(steps, step.number); }
  void apply(const ExitBegan& began, Time now) { exit_began = exit_began.value_or(before(now, began.ago)); }
  void apply(const Dropped& lost, Time /*now*/) { count_up(dropped, lost.count); }
  void apply(const Ended& /*event*/, Time /*now*/) { ended = true; }

  Time time{};
  bool ended = false;
  std::uint64_t dropped = 0;
  std::uint64_t steps = 0;
  std::optional<Time> exit_began;
  Definitions definitions;
  HeapTable heaps;
  BufferTable buffers;
  Observations observations;
};

HeapModel::HeapModel() : state_{std::make_unique<State>()} {}

HeapModel::HeapModel(const HeapModel& other) : state_{std::make_unique<State>(*other.state_)} {}

HeapModel::~HeapModel() = default;

HeapModel::Released HeapModel::apply(const Event& event) {
  State& state = *state_;
  if (event.time > max_time) throw_out_of_range("time");
  const Time now = std::max(event.time, state.time);
  const Released released = std::visit(
      [&](const auto& body) -> Released {
        if constexpr (std::is_void_v<decltype(state.apply(body, now))>) {
          state.apply(body, now);
          return {};
        } else {
          return state.apply(body, now);
        }
      },
      event.body);
  state.time = now;
  return released;
}

void HeapModel::describe(const std::function<void(const Event&)>& visit) const {
  const State& state = *state_;
  const Describe emit = [&](Event::Body body) { visit({.time = state.time, .body = std::move(body)}); };
  state.definitions.describe(emit);
  state.heaps.describe(emit);
  state.buffers.describe(emit, state.time);
  state.observations.describe(emit, state.time);
  if (state.steps != 0) emit(StepEnded{state.steps});
  if (state.exit_began) emit(ExitBegan{state.time - *state.exit_began});
  if (state.dropped != 0) emit(Dropped{state.dropped});
  if (state.ended) emit(Ended{});
}

std::size_t HeapModel::memory_bytes() const noexcept {
  const State& state = *state_;
  return state.definitions.memory_bytes() + state.heaps.memory_bytes() + state.buffers.memory_bytes() +
         state.observations.memory_bytes();
}

Time HeapModel::time() const noexcept { return state_->time; }
bool HeapModel::ended() const noexcept { return state_->ended; }
std::uint64_t HeapModel::dropped() const noexcept { return state_->dropped; }
const Process& HeapModel::process() const noexcept { return state_->definitions.process; }
std::uint64_t HeapModel::steps() const noexcept { return state_->steps; }
std::optional<Time> HeapModel::exit_began() const noexcept { return state_->exit_began; }

std::string_view HeapModel::text(TextId id) const noexcept { return state_->definitions.texts[id].text; }
const ScopeName& HeapModel::scope(ScopeId id) const noexcept { return state_->definitions.scopes[id]; }
const Stack& HeapModel::stack(StackId id) const noexcept { return state_->definitions.stacks[id]; }
const CallFrame& HeapModel::frame(FrameId id) const noexcept { return state_->definitions.frames[id]; }
const Origin& HeapModel::origin(OriginId id) const noexcept { return state_->definitions.origins[id]; }
std::span<const Module> HeapModel::modules() const noexcept { return state_->definitions.modules; }

std::span<const HeapFigures> HeapModel::heaps() const noexcept { return state_->heaps.figures(); }

void HeapModel::for_each_block(HeapId heap, const std::function<void(const Block&)>& visit) const {
  state_->heaps.for_each_block(heap, visit);
}

SiblingHeaps HeapModel::siblings(HeapId heap) const {
  return state_->heaps.siblings(heap, text(heaps()[state_->heaps.require(heap)].heap.device));
}

std::optional<Block> HeapModel::find_block(HeapId heap, std::uint64_t address) const noexcept {
  return state_->heaps.find(heap, address);
}

std::vector<Mapped> HeapModel::mappings(HeapId heap) const { return state_->heaps.mappings(heap); }
std::vector<Relocated> HeapModel::relocations(HeapId heap) const { return state_->heaps.relocations(heap); }

void HeapModel::for_each_buffer(const std::function<void(const BufferRecord&)>& visit) const {
  state_->buffers.for_each(visit);
}

std::vector<LocalityChecked> HeapModel::locality() const { return state_->observations.locality(); }
std::vector<Bounced> HeapModel::bounces() const { return state_->observations.bounces(); }
std::vector<Moved> HeapModel::moves() const { return state_->observations.moves(); }
std::span<const OomEvent> HeapModel::oom_events() const noexcept { return state_->observations.oom_events(); }

std::span<const Holder> HeapModel::holders(HoldersFound::Occasion occasion) const noexcept {
  return state_->observations.holders(occasion);
}

std::span<const Series> HeapModel::series() const noexcept { return state_->definitions.series.all(); }
std::optional<double> HeapModel::value(SeriesId id) const noexcept { return state_->observations.value(id); }

}  // namespace tidemark::recording

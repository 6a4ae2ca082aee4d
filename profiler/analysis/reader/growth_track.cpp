#include "analysis/reader/growth_track.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>
#include <variant>

#include <fmt/ranges.h>

#include "tidemark/recording/site.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

constexpr std::uint64_t stairs_before_adoption = 4;
constexpr std::size_t followed_companions = 4;

bool is_model_state(Category category) {
  using enum Category;
  return category == parameters || category == gradients || category == optimizer || category == graph_pools;
}

auto line_of(const Staircase& staircase, const HeapModel& model) {
  const Origin& origin = model.origin(staircase.origins.front());
  return std::tuple{origin.file, origin.line, origin.module, origin.label};
}

FrameId users_frame(const Staircase& staircase, const HeapModel& model) {
  const std::vector<const CallFrame*> frames = python_stack(model, staircase.origins.front());
  const auto frame = std::ranges::find_if(frames, &CallFrame::is_users);
  return frame != frames.end() ? (*frame)->id : FrameId{};
}

std::string scopes_without_counters(std::string_view scopes) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(scopes, '/')) names.push_back(without_counters({name.begin(), name.end()}));
  return fmt::to_string(fmt::join(names, "/"));
}

void name_counters(Staircase& staircase, const HeapModel& model) {
  const auto varies = [&](auto Origin::* field) {
    return std::ranges::any_of(staircase.origins, [&](OriginId id) {
      return model.origin(id).*field != model.origin(staircase.origins.front()).*field;
    });
  };
  const Site site = site_of(model, staircase.origins.front());
  if (varies(&Origin::label)) staircase.label = without_counters(site.label);
  if (varies(&Origin::scope)) staircase.scopes = scopes_without_counters(site.scopes);
}

}  // namespace

GrowthTrack::GrowthTrack(const HeapModel& model) {
  std::vector<Block> dated;
  for (const HeapFigures& figures : model.heaps()) {
    model.for_each_block(figures.heap.id, [&](const Block& held) {
      if (held.pending) return;
      if (held.born >= Time{}) return dated.push_back(held);
      paths_[number_of(figures.heap.id, held.block.origin, model)].builder.add(held.block.bytes);
    });
  }
  for (const HeapFigures& figures : model.heaps()) note_parameters(figures.heap.id, model);
  std::ranges::sort(dated, {}, &Block::born);
  // The lost time counts as just enough steps for a trend, so only growth in every part of it is one.
  const Time step = (model.time() / Time::rep{min_stairs}) + Time{1};
  for (const Block& held : dated) allocate(held.block, held.born, ~static_cast<std::uint64_t>(held.born / step), model);
  for (Path& path : paths_) path.builder.staircase().lost_until = model.time();
}

std::uint32_t GrowthTrack::number_of(HeapId heap, OriginId origin, const HeapModel& model) {
  const auto [number, is_new_origin] = numbers_.find(heap, origin, model);
  if (is_new_origin) {
    if (number == paths_.size()) paths_.emplace_back();
    Staircase& staircase = paths_[number].builder.staircase();
    staircase.heap = heap;
    staircase.origins.push_back(origin);
    staircase.is_model_state = staircase.is_model_state || is_model_state(model.origin(origin).category);
    if (model.origin(origin).category == Category::graph_pools) has_graph_ = paths_[number].has_graph_memory = true;
  }
  if (!std::exchange(paths_[number].is_used_since_reset, true)) used_since_reset_[heap].push_back(number);
  return number;
}

void GrowthTrack::add(const Event& event, HeapModel::Released released, const HeapModel& model) {
  const Event::Body* const body = &event.body;
  if (const auto* allocated = std::get_if<Allocated>(body)) {
    free(allocated->heap, released, model);
    allocate(*allocated, model.time(), model.steps(), model);
  } else if (const auto* freed = std::get_if<Freed>(body)) {
    free(freed->heap, released, model);
  } else if (const auto* activity = std::get_if<Activity>(body)) {
    copy(*activity);
  } else if (const auto* reassigned = std::get_if<Reassigned>(body)) {
    reassign(*reassigned, released, model);
  } else if (const auto* held = std::get_if<Held>(body)) {
    free(held->block.heap, released, model);
    if (!held->pending) paths_[number_of(held->block.heap, held->block.origin, model)].builder.add(held->block.bytes);
  } else if (const auto* emptied = std::get_if<HeapReset>(body)) {
    reset(emptied->heap);
  } else if (std::holds_alternative<StepEnded>(*body)) {
    first_step_ = first_step_.value_or(now_);
    recent_steps_ = {recent_steps_.back(), now_};
  } else if (std::holds_alternative<ExitBegan>(*body) && !std::exchange(has_exit_begun_, true)) {
    for (Path& path : paths_) path.bytes_at_exit = path.builder.live_bytes();
  }
}

void GrowthTrack::allocate(const Allocated& block, Time time, std::uint64_t step, const HeapModel& model) {
  if (block.bytes == 0) return;
  const std::uint32_t number = number_of(block.heap, block.origin, model);
  Path& path = paths_[number];
  Staircase& staircase = path.builder.staircase();
  recent_paths_[++now_ % recent_paths_.size()] = number;
  if (staircase.allocations == 0) {
    path.first = now_;
    path.uploads_before = uploads_;
    path.downloads_before = downloads_;
  }
  path.last = now_;
  staircase.context.uploads = uploads_ - path.uploads_before;
  staircase.context.downloads = downloads_ - path.downloads_before;

  for (Companion& companion : path.companions)
    companion.pace.note({staircase.allocations, paths_[companion.path].builder.staircase().allocations});
  const std::size_t room = staircase.stairs.capacity();
  if (!path.builder.allocate(block.bytes, time, step, block.origin)) return;
  room_for_stairs_ += staircase.stairs.capacity() - room;
  if (path.companions.empty() && path.builder.height() >= stairs_before_adoption) adopt_companions(number);
  path.last_stair = now_;
}

void GrowthTrack::free(HeapId heap, HeapModel::Released released, const HeapModel& model) {
  if (released.bytes == 0) return;
  Path& path = paths_[number_of(heap, released.origin, model)];
  path.builder.free(released.bytes, released.born, released.origin);
  path.last_free = now_;
}

void GrowthTrack::reassign(const Reassigned& reassigned, HeapModel::Released released, const HeapModel& model) {
  if (released.bytes == 0) return;
  const std::uint32_t to = number_of(reassigned.heap, reassigned.origin, model);
  const std::uint32_t from = number_of(reassigned.heap, released.origin, model);
  note_parameters(reassigned.heap, model);
  if (from == to) return;
  paths_[to].builder.add(released.bytes);
  StairBuilder& before = paths_[from].builder;
  // Model state stays in the stairs, since a program that keeps making models leaks them.
  if (model.origin(reassigned.origin).category == Category::workspaces) {
    before.withdraw(released.bytes, released.born);
  } else {
    before.remove(released.bytes);
  }
  if (is_model_state(model.origin(reassigned.origin).category)) before.staircase().is_model_state = true;
}

void GrowthTrack::reset(HeapId heap) {
  for (const std::uint32_t number : std::exchange(used_since_reset_[heap], {})) {
    paths_[number].builder.remove_all();
    paths_[number].is_used_since_reset = false;
  }
}

void GrowthTrack::note_parameters(HeapId heap, const HeapModel& model) {
  const CategoryBytes& bytes = model.heaps()[index_of(heap)].by_category;
  peak_parameter_bytes_ = std::max(peak_parameter_bytes_, bytes[static_cast<std::size_t>(Category::parameters)]);
}

void GrowthTrack::copy(const Activity& activity) {
  if (activity.kind != Activity::Kind::upload && activity.kind != Activity::Kind::download) return;
  if (activity.kind == Activity::Kind::upload) {
    ++uploads_;
  } else if (has_graph_) {
    ++downloads_;
  }
  recent_paths_[++now_ % recent_paths_.size()] = no_path;
  recent_copies_[copy_count_++ % recent_copies_.size()] = now_;
}

// The candidates allocated both before the path's last stair and since, and give memory back.
void GrowthTrack::adopt_companions(std::uint32_t number) {
  Path& path = paths_[number];
  Staircase& staircase = path.builder.staircase();
  std::vector<std::uint32_t> found;
  for (Tick tick = now_ - 1; tick > path.last_stair && now_ - tick < recent_paths_.size(); --tick) {
    const std::uint32_t other = recent_paths_[tick % recent_paths_.size()];
    if (other == no_path || other == number) continue;
    if (paths_[other].has_graph_memory) staircase.context.captures_graphs = true;
    if (paths_[other].first < path.last_stair && paths_[other].last_free) found.push_back(other);
  }

  // A cache's miss has temporaries of its own. The loop around it has the paths that have allocated most often.
  const auto count_of = [&](std::uint32_t other) { return paths_[other].builder.staircase().allocations; };
  std::ranges::sort(found, std::greater{}, [&](std::uint32_t other) { return std::pair{count_of(other), other}; });
  found.erase(std::ranges::unique(found).begin(), found.end());
  staircase.context.companions = found.size();
  for (const std::uint32_t other : found | std::views::take(followed_companions))
    path.companions.push_back({other, Pace{{staircase.allocations, count_of(other)}}});
}

bool GrowthTrack::is_outlasted(const Path& path, std::uint64_t steps) const {
  const Staircase& staircase = path.builder.staircase();
  // Steps that get heavier, as when a batch size is warmed up, only seem to make it rarer.
  const bool is_in_most_steps = steps >= min_stairs && 2 * staircase.stairs.back().steps > steps;
  return std::ranges::any_of(path.companions, [&](const Companion& companion) {
    const Pace& pace = companion.pace;
    const Pace::Count now{staircase.allocations, paths_[companion.path].builder.staircase().allocations};
    return pace.has_stopped(now) || pace.has_become_rare(now) || (!is_in_most_steps && pace.keeps_slowing(now));
  });
}

std::map<GrowthTrack::Line, GrowthTrack::Tick> GrowthTrack::starts_of_temporaries(const HeapModel& model) const {
  std::map<Line, Tick> starts;
  for (const Path& path : paths_) {
    const Staircase& staircase = path.builder.staircase();
    if (staircase.allocations < min_stairs || path.builder.height() > 2) continue;
    Tick& start = starts[line_of(staircase, model)];
    start = std::max(start, path.first);
  }
  return starts;
}

// A call's first allocations are made once for each call, however long its own loop runs. Paths are in that order.
std::map<FrameId, std::uint64_t> GrowthTrack::calls_of_lines(const HeapModel& model) const {
  constexpr std::size_t first_paths = 3;
  std::map<FrameId, std::uint64_t> calls;
  std::map<FrameId, std::size_t> seen;
  for (const Path& path : paths_) {
    const FrameId line = users_frame(path.builder.staircase(), model);
    if (seen[line]++ < first_paths) calls[line] = std::max(calls[line], path.builder.staircase().allocations);
  }
  return calls;
}

GrowthTrack::Tick GrowthTrack::start_of_last_loop() const {
  Tick start = std::max(recent_steps_.front(), std::ranges::min(recent_copies_));
  for (const Path& path : paths_) {
    if (path.builder.staircase().allocations >= min_stairs && path.last_free) start = std::max(start, path.first);
  }
  return start;
}

std::vector<Staircase> GrowthTrack::staircases(const HeapModel& model) const {
  const Tick last_loop = start_of_last_loop();
  std::map<Line, Tick> temporaries = starts_of_temporaries(model);
  std::map<FrameId, std::uint64_t> calls = calls_of_lines(model);
  std::vector<Staircase> found;
  for (const Path& path : paths_) {
    if (path.builder.height() < min_stairs) continue;
    Staircase& staircase = found.emplace_back(path.builder.result());
    name_counters(staircase, model);
    staircase.bytes_at_exit = path.bytes_at_exit.value_or(path.builder.live_bytes());
    const bool is_released = staircase.bytes_at_exit < staircase.stairs.back().bytes / 2;
    Staircase::Context& context = staircase.context;
    // A line that goes on by another way, as when a hook has been removed, was no cache's miss.
    context.is_outlasted = is_outlasted(path, model.steps()) && temporaries[line_of(staircase, model)] <= path.last;
    context.is_in_one_call = calls[users_frame(staircase, model)] < min_stairs;
    context.precedes_steps = first_step_ && path.last <= *first_step_;
    context.precedes_a_loop = path.last < last_loop;
    // Work that is as long as a part of the growth counts even if nothing in it repeats, as in a backward pass.
    const Tick released = path.last_free.value_or(now_);
    context.is_released_early =
        is_released && (released < last_loop || now_ - path.last > (path.last - path.first) / 2);
  }
  return found;
}

std::size_t GrowthTrack::memory_bytes() const noexcept {
  return numbers_.memory_bytes() + (paths_.capacity() * sizeof(Path)) + (room_for_stairs_ * sizeof(Staircase::Stair));
}

}  // namespace tidemark::recording

#include "compute/scene.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "tidemark/error.hpp"

namespace tidemark::viewer {

Feed feed_from(const Shared<Source>& source) {
  return {source->name(), source->is_file(), {source, &source->history()}, [source] { return source->status(); }};
}

NamedTime parse_named_time(std::string_view text) {
  if (text == "peak") return {NamedTime::Kind::peak};
  if (text == "end") return {NamedTime::Kind::end};

  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"µs", 1e3}, {"ns", 1}}};
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string_view given{rest, text.data() + text.size()};
  if (given.starts_with(' ')) given.remove_prefix(1);
  for (const auto& [unit, nanoseconds] : units) {
    if (error == std::errc{} && given == unit && number >= 0 && number * nanoseconds < 0x1p62) {
      return {NamedTime::Kind::time, std::chrono::round<Time>(Time{1} * (number * nanoseconds))};
    }
  }
  throw InvalidInput{quote(text) + " is not a moment: give peak, end, or a time such as 1.5s or 250ms"};
}

Moment moment_at(const History& history, Time time, const Shared<HeapModel>& known) {
  return {time, known ? known : history.at(time)};
}

Inventory inventory_within_limit(const History& history, const HeapModel& model, HeapId heap, Time now) {
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.heap.id == heap) history.read_limit().require(figures.live_blocks * sizeof(Inventory::Item));
  }
  return inventory_of(model, heap, now);
}

Scene::Scene(Worker& worker, Feed feed) : worker_{worker}, feed_{std::move(feed)} {}

void Scene::update(double now) {
  const double elapsed = now - std::exchange(updated_at_, now);
  const bool idle = worker_.idle();
  if (std::exchange(was_idle_, idle) || idle) idle_at_ = now;
  look_at_feed(now);
  if (!info_.get(worker_, feed_.history, revision_, chosen_heap_)) return;

  complete_ = status_.state == Source::State::finished && info().revision == revision_;
  navigator.set_extent(info().extent, !complete_);
  navigator.rest_at(resting_time());
  navigator.play_for(std::min(elapsed, 0.1));
  if (complete_ || !feed_.is_file) seek();

  const Time cursor = navigator.cursor();
  moment_.get(worker_, feed_.history, cursor, cursor == info().extent.end ? info().latest : nullptr);
}

void Scene::show_blocks_of(const SiteText& site) {
  navigator.move_cursor(navigator.cursor());
  filter = {.site = site};
  selection.reset();
  screen = ScreenId::allocations;
}

Time Scene::resting_time() const {
  // An interpreter frees what has leaked as it shuts down.
  if (screen == ScreenId::leaks) return info().latest->exit_began().value_or(info().extent.end);
  return info_of(screen).counts || info().peak.requested == 0 ? info().extent.end : info().peak.time;
}

void Scene::look_at_feed(double now) {
  // Between refreshes it waits as long as the last one kept the worker busy, so that a huge heap is refreshed less
  // often and does not take a whole core.
  constexpr double shortest_rest = 0.2;
  constexpr double longest_rest = 2;
  if (looked_at_) {
    if (!caught_up_at_ && (worker_.idle() || now - *looked_at_ > longest_rest)) caught_up_at_ = now;
    if (!caught_up_at_) return;
    if (now - *caught_up_at_ < std::clamp(*caught_up_at_ - *looked_at_, shortest_rest, longest_rest)) return;
  }
  looked_at_ = now;
  caught_up_at_.reset();
  // The status is read first, so that a feed that has finished has no revision after this one.
  status_ = feed_.status();
  revision_ = feed_.history->revision();
}

void Scene::seek() {
  if (chosen_heap_ != HeapId{} && chosen_heap_ != heap()) return;  // the peak would be another heap's
  const auto time_of = [this](NamedTime named) {
    if (named.kind == NamedTime::Kind::time) return named.time;
    return named.kind == NamedTime::Kind::peak ? info().peak.time : info().extent.end;
  };
  if (const auto named = std::exchange(mark_destination_, std::nullopt)) navigator.set_mark(time_of(*named));
  if (const auto named = std::exchange(destination_, std::nullopt)) {
    if (named->kind == NamedTime::Kind::end) {
      navigator.go_to_end();
    } else {
      navigator.move_cursor(time_of(*named));
    }
  }
}

}  // namespace tidemark::viewer

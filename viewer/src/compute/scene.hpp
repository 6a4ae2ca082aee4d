#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tidemark/recording/source.hpp"
#include "tidemark/recording/stacks.hpp"

#include "compute/async_memo.hpp"
#include "compute/findings.hpp"
#include "compute/history_info.hpp"
#include "compute/listing.hpp"
#include "compute/navigator.hpp"
#include "compute/screen_id.hpp"

namespace tidemark::viewer {

using recording::Source;

/// A history, and how its reading is going. Holding the history keeps the reading alive.
struct Feed {
  std::string name;  ///< as the user gave it
  bool is_file = true;
  Shared<History> history;
  std::function<Source::Status()> status;
};

Feed feed_from(const Shared<Source>& source);

/// A moment that can be named before the history has been read.
struct NamedTime {
  enum class Kind : std::uint8_t { peak, end, time };

  Kind kind{};
  Time time{};
};

/// "peak", "end", or a time such as "1.5", "1.5s", "250ms" or "40us". Throws InvalidInput for anything else.
NamedTime parse_named_time(std::string_view text);

struct Moment {
  Time time{};  ///< the model's own is that of its last event
  Shared<HeapModel> model;
};

/// With `known` if there is one, which spares rebuilding the latest moment.
Moment moment_at(const History& history, Time time, const Shared<HeapModel>& known);
/// Throws ReadLimitExceeded if the history's limit has no room to list each of the heap's blocks.
Inventory inventory_within_limit(const History& history, const HeapModel& model, HeapId heap, Time now);

/// What the screens share: one feed, the user's place in it, and the moment at the cursor. It belongs to the thread
/// that draws, and nothing in it waits.
class Scene {
 public:
  Scene(Worker& worker, Feed feed);

  /// Once a frame. `now` is in seconds, from any start.
  void update(double now);
  /// Whether it has yet to see all that the feed has, or may be given.
  bool expects_more() const { return !complete_; }
  /// Whether the worker has been busy for long enough that the user should be told.
  bool lagging() const { return updated_at_ - idle_at_ > 0.5; }
  /// Whether `info` and `model` have been computed. The functions below that use them require it.
  bool ready() const { return info_.value() && moment_.value(); }

  Worker& worker() const { return worker_; }
  const Feed& feed() const { return feed_; }
  const Source::Status& status() const { return status_; }
  const std::shared_ptr<recording::StackResolver>& resolver() const { return resolver_; }
  const HistoryInfo& info() const { return *info_.value(); }
  HeapId heap() const { return info().heap; }
  /// At the cursor, or where it lately was.
  const Moment& moment() const { return *moment_.value(); }
  const Shared<HeapModel>& model() const { return moment().model; }
  /// Of that model and the heap. Null at first.
  const Shared<Inventory>& inventory() {
    return inventory_.get(worker_, feed_.history, model(), heap(), moment().time);
  }
  /// Of the whole history. Null at first.
  const Shared<Diagnosis>& diagnosis() { return diagnosis_.get(worker_, feed_.history, info().latest, status_); }

  void choose_heap(HeapId heap) { chosen_heap_ = heap; }
  /// The cursor goes there once a file has been read, or at once for a running program.
  void go_to(NamedTime named) { destination_ = named; }
  /// The mark does, in the same way.
  void mark_at(NamedTime named) { mark_destination_ = named; }
  /// Opens the allocations that come from one site.
  void show_blocks_of(const SiteText& site);

  Navigator navigator;
  ScreenId screen = ScreenId::overview;
  Filter filter;
  std::optional<Inventory::Key> selection;

 private:
  Time resting_time() const;
  void look_at_feed(double now);
  void seek();

  Worker& worker_;
  Feed feed_;
  std::shared_ptr<recording::StackResolver> resolver_ = std::make_shared<recording::StackResolver>();
  Source::Status status_;
  std::uint64_t revision_ = 0;
  bool complete_ = false;
  HeapId chosen_heap_{};
  std::optional<NamedTime> destination_;
  std::optional<NamedTime> mark_destination_;

  std::optional<double> looked_at_;
  std::optional<double> caught_up_at_;  ///< when the worker was first idle after that
  double updated_at_ = 0;
  double idle_at_ = 0;  ///< the last update that found the worker idle, or that followed one

  bool was_idle_ = true;

  AsyncMemo<history_info> info_;
  AsyncMemo<diagnosis_of> diagnosis_;
  AsyncMemo<moment_at> moment_;
  AsyncMemo<inventory_within_limit> inventory_;
};

}  // namespace tidemark::viewer

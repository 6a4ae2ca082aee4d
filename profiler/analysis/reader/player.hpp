#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "tidemark/read_limit.hpp"
#include "tidemark/recording/heap_model.hpp"

#include "analysis/reader/chunk_log.hpp"
#include "analysis/reader/tracks.hpp"

namespace tidemark::recording {

/// Rebuilds a moment from a log's entries, and can go on from there to a later one.
class Player {
 public:
  struct Listeners {
    std::function<void(const Event&, const HeapModel& before)> visit;
    Tracks* tracks = nullptr;
  };

  /// It will begin at the checkpoint with that serial number.
  explicit Player(std::uint64_t checkpoint = 0) : next_{checkpoint} {}

  /// A copy with a model of its own, so that playing it leaves this player's model unchanged.
  Player fork() const;

  /// `entries` begin with `next()`. It plays the first checkpoint whatever its time, and then the events up to `until`.
  /// Repeated checkpoints were not decoded on arrival, so the limit is checked again.
  void play(std::span<const std::shared_ptr<const LogEntry>> entries, Time until, const ReadLimit& limit,
            const Listeners& listeners);

  std::uint64_t next() const noexcept { return next_; }
  /// Changed by `play`.
  std::shared_ptr<const HeapModel> model() const noexcept { return model_; }

 private:
  void restart(const Listeners& listeners);
  /// False if it has stopped short of the entry's end.
  bool play_entry(const LogEntry& entry, Time until, const ReadLimit& limit, const Listeners& listeners);

  std::shared_ptr<HeapModel> model_ = std::make_shared<HeapModel>();
  bool started_ = false;
  std::uint64_t next_;
  std::uint64_t played_ = 0;  ///< events of the next entry
};

}  // namespace tidemark::recording

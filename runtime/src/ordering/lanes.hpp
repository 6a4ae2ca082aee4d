#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tidemark/device.hpp"

#include "ordering/lane.hpp"

namespace tidemark::detail {

/// All the lanes of one runtime. A lane lives as long as this does, so a LaneId is always safe to look up.
class Lanes {
 public:
  /// Streams and captured streams at one time, counting those that are gone but whose work is not done.
  static constexpr std::size_t max_count = 16'384;
  /// Every id is below this. The first two are no_lane and anywhere().
  static constexpr std::size_t id_bound = max_count + 2;

  explicit Lanes(Device& device);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;

  Device& device() const { return device_; }

  /// Takes no lock.
  Lane& operator[](LaneId id) const { return *table_[id].load(std::memory_order_acquire); }
  Lane& anywhere() const { return (*this)[1]; }
  /// The same, for work on streams that cannot be asked.
  Lane& open_anywhere() {
    bare_streams_.store(true);
    return anywhere();
  }

  /// The lane that covers the work of the stream that `earlier` was stamped on.
  Lane& following(Stamp earlier) {
    Lane& lane = (*this)[earlier.lane];
    return lane.lost_sight_of(earlier.epoch) ? open_anywhere() : lane;
  }

  /// Reuses a closed lane of that kind if one is done. The caller closes it. Throws InvalidInput past max_count.
  Lane& open(Lane::Kind kind, StreamHandle stream = {}, Label name = {});

  /// Opens a framework's lane, which closes with the last copy of the result.
  std::shared_ptr<Lane> open_framework(StreamHandle stream, Label name);

  /// By what is known already; it makes no driver call.
  bool passed(Stamp stamp) const { return stamp.lane == no_lane || (*this)[stamp.lane].completed() >= stamp.epoch; }
  /// Events that cover all of `stamps`. Throws InvalidInput if a capture keeps one from being recorded.
  Fences fences_for(std::span<const Stamp> stamps) const;
  /// Makes later work on `stream`, whose lane is `lane`, follow `stamps`. It throws as fences_for does.
  void follow(Lane& lane, StreamHandle stream, std::span<const Stamp> stamps) const;
  /// Blocks until the fences are done.
  void await(const Fences& fences) const;
  /// The same with `held` unlocked meanwhile. It stays so if this throws.
  template <class Lock>
  void await(const Fences& fences, Lock& held) const {
    held.unlock();
    await(fences);
    held.lock();
  }
  /// Blocks until the work of every lane is done, once all streams and graphs are closed.
  void await_all();

  /// Whether a capture is known to be under way. Nothing may then be freed or recorded across the device.
  bool capturing() const;
  /// Whether any graph that the runtime knows of may still be launched.
  bool any_graph() const { return graphs_.load() != 0; }
  void count_graphs(int change) { graphs_ += change; }
  /// For a capture that has no scope. The watch must be removed before it is destroyed.
  void add_capture(GraphWatch& watch);
  void remove_capture(GraphWatch& watch) noexcept;
  void open_scope(Lane& stream, const Lane& graph);
  void close_scope(Lane& stream) noexcept;

  /// From now on, the context's work includes that of another device, for as long as its lanes live.
  void add_peer(std::shared_ptr<Device> device, const std::shared_ptr<Lanes>& lanes);
  /// An event for the whole context breaks any capture in it, so this asks every stream that is sure to be alive.
  bool can_record_context();
  /// Records the fence for the whole context. False if there was a capture after all.
  bool record_context(Fence& fence);

 private:
  struct Peer {
    std::shared_ptr<Device> device;
    std::weak_ptr<Lanes> lanes;
  };

  bool finds_capture();
  std::vector<Peer> peers();

  Device& device_;
  std::vector<std::atomic<Lane*>> table_;
  std::atomic<unsigned> scopes_{0};
  std::atomic<int> graphs_{0};
  std::atomic<bool> bare_streams_{false};

  std::mutex mutex_;
  std::deque<Lane> lanes_;

  mutable std::mutex lists_mutex_;  // for the next two; no lane's lock is taken under it
  std::vector<GraphWatch*> watches_;
  std::vector<Peer> peers_;
};

}  // namespace tidemark::detail

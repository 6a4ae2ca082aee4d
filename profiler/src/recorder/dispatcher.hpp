#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tidemark/limit_notice.hpp"

#include "recorder/event_pipeline.hpp"
#include "recorder/event_queues.hpp"
#include "recorder/listener.hpp"
#include "recorder/output.hpp"
#include "recorder/sampler.hpp"
#include "recorder/viewer_connection.hpp"

namespace tidemark::events {

/// The event loop of the recorder's thread. It accepts viewers, owns the outputs, and keeps an EventPipeline running
/// while there is at least one file or viewer.
class Dispatcher {
 public:
  static constexpr std::size_t max_viewers = 16;
  /// How often the queues are read.
  static constexpr std::chrono::milliseconds round{5};

  Dispatcher(Sampler& sampler, std::atomic<std::uint64_t>& progress) : sampler_{sampler}, progress_{progress} {}

  /// Starts recording to `file`, and returns once its opening checkpoint has been written.
  void add(std::shared_ptr<Output> file);
  void finish(Output& file);
  /// Accepts viewers on `listener`. Null stops listening, sends each viewer its final chunk and disconnects it.
  void listen(std::shared_ptr<Listener> listener);
  void flush();
  /// Runs `work` once all events so far are encoded, and flushes. It does not run if there is no file and no viewer.
  void with_encoder(const std::function<void(EventEncoder&)>& work);
  /// Flushes and closes every output, and stops listening.
  void finish_all();
  /// Drops every output and the listener without flushing. For use after a failure.
  void abandon() noexcept;

  bool is_idle() const { return !pipeline_ && listener_ == nullptr; }
  /// One iteration of the loop: waits for one `round` or until `wake` is readable, then serves the sockets and drains
  /// the queues.
  void run_round(const Descriptor& wake);

 private:
  void attach(std::shared_ptr<Output> output);
  void serve_sockets(int wake, std::chrono::milliseconds timeout);
  /// Whether one more viewer may attach. At `max_viewers`, a viewer that has stopped reading is disconnected to make
  /// room.
  bool make_room_for_viewer();
  void work();

  Sampler& sampler_;
  std::atomic<std::uint64_t>& progress_;
  EventQueues queues_;
  std::optional<EventPipeline> pipeline_;
  std::shared_ptr<Listener> listener_;
  std::vector<std::shared_ptr<ViewerConnection>> viewers_;
  std::vector<std::shared_ptr<Output>> files_;
  LimitNotice viewers_full_;
};

}  // namespace tidemark::events

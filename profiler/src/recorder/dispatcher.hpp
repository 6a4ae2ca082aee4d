#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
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

/// What the recorder's thread does: it lets viewers in, and keeps a stream going while there is a file or a viewer.
class Dispatcher {
 public:
  static constexpr std::size_t max_viewers = 16;
  /// How often the queues are read.
  static constexpr std::chrono::milliseconds round{5};

  Dispatcher(Sampler& sampler, std::atomic<std::uint64_t>& progress) : sampler_{sampler}, progress_{progress} {}

  /// Returns once it has had its opening checkpoint.
  void add(std::shared_ptr<Output> file);
  void finish(Output& file);
  /// Null ends the listening, and sees the viewers off.
  void listen(std::shared_ptr<Listener> listener);
  void flush();
  /// Ends everything in good order.
  void finish_all();
  /// Ends everything at once.
  void abandon() noexcept;

  bool is_idle() const { return !pipeline_ && listener_ == nullptr; }
  /// Waits for a round, or until `wake` can be read, and does what there is to do.
  void run_round(const Descriptor& wake);

 private:
  void attach(std::shared_ptr<Output> output);
  void serve_sockets(int wake, std::chrono::milliseconds timeout);
  /// Whether one more viewer may attach. If all places are taken, one that is not reading loses its own.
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

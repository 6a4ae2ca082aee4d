#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <prometheus/collectable.h>

#include "base/system.hpp"
#include "cli/run/run_folder.hpp"
#include "cli/run/scrape.hpp"

namespace tidemark::launcher {

/// Tracks each of the run's processes from its handshake to its exit, on a thread of its own. It reads none of their
/// events, and asks for their metrics only when it is scraped. Thread-safe.
class ProcessRegistry final : public prometheus::Collectable {
 public:
  /// The longest that a scrape waits. It does not wait again for a process that still owes an answer.
  static constexpr std::chrono::milliseconds timeout{500};

  /// Called once for every process: when it exits, or else when the registry closes. It must not block.
  using ExitCallback = std::function<void(run::Handshake process, bool has_ended)>;

  ProcessRegistry(const RunFolder& folder, ExitCallback exit_callback);
  ProcessRegistry(const ProcessRegistry&) = delete;
  ProcessRegistry& operator=(const ProcessRegistry&) = delete;
  ~ProcessRegistry() override = default;

  run::Metrics Collect() const override;
  /// Drains pending messages, then runs each process's exit callback.
  void close();

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    explicit Member(int number) : connection{number} {}

    events::Descriptor connection;
    std::string received;
    std::optional<run::Handshake> handshake;
    ProcessMetrics share;
    std::optional<Clock::time_point> answer_due;
  };

  void listen(const std::stop_token& stop);
  void poll_connections();
  // The rest are called under the lock.
  /// Both return whether more connections may be waiting to be accepted.
  bool serve_connections();
  bool accept_connections();
  void drop_silent_connections();
  /// Reads the pending messages. Returns false once the connection has closed.
  bool receive_from(Member& member);
  void register_process(Member& member, run::Handshake handshake);
  void notify_exit(const Member& member, bool has_ended);

  const RunFolder& folder_;
  ExitCallback exit_callback_;
  events::Descriptor wake_;
  bool is_short_of_descriptors_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable answered_;
  mutable std::list<Member> members_;  ///< a scrape notes what it has asked; only the thread adds and removes
  std::jthread thread_;                ///< last, so that it has ended before the rest goes
};

}  // namespace tidemark::launcher

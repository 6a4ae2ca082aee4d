#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "tidemark/api.hpp"

namespace tidemark {

/// An option left unset is read from the variable named beside it.
struct ProfilerOptions {
  /// Where to serve /metrics: "9464" or ":9464" for loopback, or "HOST:PORT". Port 0 picks a free one. By default no
  /// port is opened. TIDEMARK_METRICS
  std::optional<std::string> metrics;
  /// A file to record events in; %p stands for the process's id. An earlier recording there is replaced, and any other
  /// file is refused. One that the variable names lasts until the process exits. TIDEMARK_RECORD
  std::optional<std::string> record;
  /// Holds the recording to so many bytes, at least 1 MiB, by dropping its oldest part. TIDEMARK_RECORD_LIMIT
  std::optional<std::size_t> record_limit;
  /// Whether allocations carry their native stack, which costs microseconds. Off by default. TIDEMARK_STACKS
  std::optional<bool> stacks;
  /// Whether this user's viewers may attach. Off by default. Switched on by the variable, it lasts until the process
  /// exits. Once it has been set from code, the variable no longer counts. TIDEMARK_ATTACH
  std::optional<bool> attach;
  /// Whether calls read the clock, for the whole process. They are counted and marked either way. On by default.
  /// Once it has been set from code, the variable no longer counts. TIDEMARK_TIMING
  std::optional<bool> timing;
  /// A file to which every call in the process appends a line of JSON. By default there is none. TIDEMARK_CALL_LOG
  std::optional<std::string> call_log;
  /// Whether those lines have the call's stack. Off by default. TIDEMARK_CALL_STACKS
  std::optional<bool> call_stacks;
  /// Whether the GPUs' kernels, copies and memsets are traced; see kernels.hpp. Off by default, as it takes CUPTI from
  /// other tools. Switched on by the variable, it lasts until the process exits. Once it has been set from code, the
  /// variable no longer counts. TIDEMARK_KERNELS
  std::optional<bool> kernels;
};

/// Publishes the process's telemetry while it lives. Calls are timed whether or not there is one.
///
/// Profilers that name the same address share one server. Of several call logs, the newest that was named in code gets
/// the lines. While code has named a recording, the variable starts none. A forked child inherits none of this.
class TIDEMARK_API Profiler {
 public:
  /// Throws InvalidInput for a bad option, an address that cannot be listened on or a file that cannot be opened.
  explicit Profiler(const ProfilerOptions& options = {});
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// "127.0.0.1:9464", with the port that was really bound; nothing if no metrics are served.
  std::optional<std::string> metrics_address() const;
  /// Where viewers attach; nothing unless this allows it.
  std::optional<std::string> socket_path() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// What a scrape would return now, in Prometheus's text format.
TIDEMARK_API std::string metrics_text();

/// Of the library that is loaded, such as "1.2.3".
TIDEMARK_API const char* version() noexcept;

}  // namespace tidemark

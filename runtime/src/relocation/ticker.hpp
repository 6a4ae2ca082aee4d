#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace tidemark::detail {

/// Calls a function at intervals, on a thread that exists only for as long as the function asks for more. No call is
/// made once the process has begun to exit. Thread-safe.
class Ticker {
 public:
  /// `tick` returns whether to go on. It must not throw, or wait for a thread that may be calling `start`.
  Ticker(const char* name, std::chrono::milliseconds interval, std::function<bool()> tick);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  /// Waits for a call that is under way.
  ~Ticker();

  /// Does nothing if it is running. Throws SystemError.
  void start();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tidemark::detail

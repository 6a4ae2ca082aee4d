#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "tools/command/flags.hpp"

namespace tidemark::command {

/// The profiler and the runtime that the flags ask for.
class Session {
 public:
  /// Throws InvalidInput, naming the flag. The flags must outlive it.
  explicit Session(const Flags& flags);

  Runtime& runtime() { return runtime_; }

  /// Says where metrics are served and how to attach, runs `work`, and writes the metrics file, even after OutOfMemory.
  /// That file and the recording are opened first, so that a bad path does not waste a run, but not before now, so that
  /// bad input does not replace what an earlier run left there.
  void run(const std::function<void()>& work);

 private:
  const Flags& flags_;
  std::optional<std::string> record_;  ///< from the flag or the variable
  Profiler profiler_;
  std::unique_ptr<Profiler> attachable_;
  std::optional<Profiler> recorder_;
  Runtime runtime_;  // last, so that it closes while the recording is still open
};

}  // namespace tidemark::command

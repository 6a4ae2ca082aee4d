#pragma once

#include <optional>
#include <string_view>

#include "tidemark/fork.hpp"

// The ways in which tracing is asked for, besides a call of trace_kernels.
namespace tidemark::kernels {

/// One Profiler's request for kernel tracing, from its option or else from the environment variable. The variable takes
/// effect once in a process, and lasts until the process exits.
class Request {
 public:
  /// Throws InvalidInput for a bad variable. Nothing changes until `grant`.
  explicit Request(std::optional<bool> option);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  /// Collects finished work. Destroying the last request made in code stops tracing, unless the variable asked for it
  /// too.
  ~Request();

  void grant() noexcept;

 private:
  std::optional<bool> option_;
  bool by_variable_;
  bool is_holder_ = false;
  BirthProcess birth_;
};

/// Carries out a command from the attach socket, on a thread of its own. An unknown command is ignored.
void handle_viewer_request(std::string_view line) noexcept;

}  // namespace tidemark::kernels

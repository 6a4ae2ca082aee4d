#pragma once

#include <optional>
#include <string_view>

#include "tidemark/fork.hpp"

// The ways in which tracing is asked for, besides a call of trace_kernels.
namespace tidemark::kernels {

/// One Profiler's option, or else the variable, which counts once in a process and lasts until it exits.
class Request {
 public:
  /// Throws InvalidInput for a bad variable. Nothing changes until `grant`.
  explicit Request(std::optional<bool> option);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  /// Takes in finished work. The last of those that asked in code switches tracing off, unless the variable asked too.
  ~Request();

  void grant() noexcept;

 private:
  std::optional<bool> option_;
  bool by_variable_;
  bool is_holder_ = false;
  BirthProcess birth_;
};

/// Acts on a line from the attach socket, on a thread of its own. One that it does not know is passed over.
void handle_viewer_request(std::string_view line) noexcept;

}  // namespace tidemark::kernels

#include "cupti/kernels/request.hpp"

#include <exception>
#include <string>
#include <utility>

#include "tidemark/environment.hpp"
#include "tidemark/kernels.hpp"
#include "tidemark/recording/attach.hpp"

#include "base/locks.hpp"
#include "base/system.hpp"

namespace tidemark::kernels {
namespace {

struct RequestState {
  BirthProcess birth;
  int holders = 0;
  bool variable_counts = true;
  bool held_by_variable = false;
};

/// Needs table_mutex. A forked child starts afresh.
RequestState& request_state() {
  static RequestState of_process;
  if (!of_process.birth.is_current()) of_process = {};
  return of_process;
}

}  // namespace

Request::Request(std::optional<bool> option)
    : option_{option}, by_variable_{!option && from_environment("TIDEMARK_KERNELS", parse_switch).value_or(false)} {}

void Request::grant() noexcept {
  if (!option_ && !by_variable_) return;
  {
    const std::scoped_lock lock{table_mutex};
    RequestState& all = request_state();
    // Otherwise each new Runtime would undo a switching off.
    if (!std::exchange(all.variable_counts, false) && by_variable_) return;
    is_holder_ = option_ == true;
    if (is_holder_) {
      ++all.holders;
    } else {
      all.held_by_variable = by_variable_;
    }
  }
  trace_kernels(option_.value_or(true));
}

Request::~Request() {
  if (!birth_.is_current()) return;
  const bool is_last = is_holder_ && [] {
    const std::scoped_lock lock{table_mutex};
    return --request_state().holders == 0 && !request_state().held_by_variable;
  }();
  if (is_last) trace_kernels(false);
  flush_kernels();
}

void handle_viewer_request(std::string_view line) noexcept {
  const bool on = line == recording::kernels_on_request;
  if (!on && line != recording::kernels_off_request) return;
  try {
    // Switching can take a second, and the caller has the recording to keep up with.
    events::start_thread("tidemark-switch", [on] { trace_kernels(on); });
  } catch (const std::exception& error) {
    diagnose(std::string{"the tracing of kernels was not switched: "} + error.what());
  }
}

}  // namespace tidemark::kernels

#include "tidemark/profiler.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "tidemark/environment.hpp"
#include "tidemark/python_stack.hpp"

#include "base/locks.hpp"
#include "calls/call.hpp"
#include "calls/call_log.hpp"
#include "cupti/kernels/request.hpp"
#include "metrics/server.hpp"
#include "session/recording_session.hpp"

namespace tidemark {
namespace {

// Guarded by server_mutex. A child keeps its parent's, so naming their addresses again is no error there.
auto& servers = *new std::list<SharedServer>;

constinit bool timing_set_by_code = false;  // guarded by table_mutex

SharedServer* join_server(std::string_view text) {
  const Address address = Address::parse(text);
  const std::scoped_lock lock{server_mutex};
  auto shared = std::ranges::find_if(servers, [&](const SharedServer& other) {
    return other.requested == address || other.server.address() == address;
  });
  if (shared == servers.end()) shared = servers.emplace(shared, address);
  ++shared->users;
  return &*shared;
}

void leave_server(SharedServer* shared) {
  if (!shared->birth.is_current()) return;
  const std::scoped_lock lock{server_mutex};
  if (--shared->users == 0) servers.remove_if([&](const SharedServer& other) { return &other == shared; });
}

std::unique_ptr<CallLog> open_log(const ProfilerOptions& options) {
  const bool stacks = options.call_stacks ? *options.call_stacks
                                          : from_environment("TIDEMARK_CALL_STACKS", parse_switch).value_or(false);
  if (options.call_log) return std::make_unique<CallLog>(*options.call_log, stacks, CallLog::Origin::code);
  const auto open = [&](std::string_view path) {
    return std::make_unique<CallLog>(std::string{path}, stacks, CallLog::Origin::variable);
  };
  return from_environment("TIDEMARK_CALL_LOG", open).value_or(nullptr);
}

}  // namespace

struct Profiler::State {
  std::unique_ptr<CallLog> log;
  std::unique_ptr<SharedServer, void (*)(SharedServer*)> server{nullptr, leave_server};
  std::unique_ptr<events::RecordingSession> recording_session;
  std::unique_ptr<kernels::Request> tracing;  // last, so that its work is in the recording
};

Profiler::Profiler(const ProfilerOptions& options) : state_{std::make_unique<State>()} {
  auto& [log, server, recording_session, tracing] = *state_;
  log = open_log(options);
  const bool timing =
      options.timing ? *options.timing : from_environment("TIDEMARK_TIMING", parse_switch).value_or(true);
  auto request = std::make_unique<kernels::Request>(options.kernels);
  server.reset(options.metrics ? join_server(*options.metrics)
                               : from_environment("TIDEMARK_METRICS", join_server).value_or(nullptr));
  python::start();
  recording_session = std::make_unique<events::RecordingSession>(options);

  // Last, so that a constructor that throws has changed nothing.
  tracing = std::move(request);
  tracing->grant();
  const std::scoped_lock lock{table_mutex};
  if (options.timing || !timing_set_by_code) set_timing(timing);
  if (options.timing) timing_set_by_code = true;
}

Profiler::~Profiler() = default;

std::optional<std::string> Profiler::socket_path() const { return state_->recording_session->socket_path(); }

std::optional<std::string> Profiler::metrics_address() const {
  const SharedServer* shared = state_->server.get();
  if (shared == nullptr || !shared->birth.is_current()) return std::nullopt;
  return shared->server.address().text();
}

}  // namespace tidemark

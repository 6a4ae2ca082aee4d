#include "session/recording_session.hpp"

#include <array>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include <execinfo.h>
#include <fmt/format.h>

#include "tidemark/environment.hpp"
#include "tidemark/events/holder_search.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/units.hpp"

#include "base/locks.hpp"
#include "base/run_names.hpp"
#include "cupti/kernels/request.hpp"
#include "recorder/listener.hpp"
#include "recorder/recorder.hpp"
#include "recorder/recording_file.hpp"
#include "session/membership.hpp"

namespace tidemark::events {
namespace {

constexpr const char* record_variable = "TIDEMARK_RECORD";
constexpr const char* attach_variable = "TIDEMARK_ATTACH";

/// What all of a process's Profilers have asked for.
struct Requests {
  BirthProcess birth;
  std::mutex mutex;
  bool is_in_run = false;
  int recordings_by_code = 0;
  std::set<std::string> recordings_by_variable;
  int socket_users = 0;
  bool socket_set_by_code = false;
  bool socket_by_variable = false;  ///< it then counts as a user, for ever
  std::string socket_path;
};

/// A forked child starts afresh, and leaves its parent's alone.
Requests& process_requests() {
  static constinit Requests* requests = nullptr;
  const std::scoped_lock lock{table_mutex};
  if (requests == nullptr || !requests->birth.is_current()) requests = new Requests;
  return *requests;
}

std::optional<std::size_t> limit_of(const ProfilerOptions& options) {
  if (options.record_limit) return RecordingFile::checked_limit(*options.record_limit);
  return from_environment("TIDEMARK_RECORD_LIMIT",
                          [](std::string_view text) { return RecordingFile::checked_limit(parse_size(text)); });
}

bool stacks_of(const ProfilerOptions& options) {
  if (!(options.stacks ? *options.stacks : from_environment("TIDEMARK_STACKS", parse_switch).value_or(false))) {
    return false;
  }
  // The first stack loads the unwinder, which must not happen under an allocator's lock.
  std::array<void*, 1> frame{};
  backtrace(frame.data(), frame.size());
  return true;
}

/// Null if the variable names no recording that is still to be started.
std::shared_ptr<Output> open_by_variable(Requests& requests, std::optional<std::size_t> limit, bool stacks) {
  const auto open = [&](std::string_view text) {
    const std::string name{text};
    std::shared_ptr<Output> file;
    if (requests.recordings_by_code != 0 || requests.recordings_by_variable.contains(name)) return file;
    try {
      file = std::make_shared<RecordingFile>(run::with_process_id(name), limit, stacks);
    } catch (const RecordingInUse& error) {
      // This is a child that inherited the variable. It must keep running, without a recording.
      diagnose(fmt::format("{}: {}", record_variable, error.what()));
    }
    requests.recordings_by_variable.insert(name);
    return file;
  };
  return from_environment(record_variable, open).value_or(nullptr);
}

void handle_tool_request(std::string_view line) noexcept {
  if (line == recording::holders_request) return request_holders();
  kernels::handle_viewer_request(line);
}

/// A program that `tidemark run` has asked to listen runs on if it cannot, as when it has become another user.
std::shared_ptr<Listener> open_listener(bool stacks, bool is_for_run) {
  try {
    return Listener::open(stacks, handle_tool_request);
  } catch (const InvalidInput& error) {
    if (!is_for_run) throw;
    diagnose(error.what());
    return nullptr;
  }
}

/// Under `tidemark run`, the first Profiler starts the run's recording, whatever code records besides. Returns that.
std::shared_ptr<Output> join_run(const std::string& folder, std::optional<std::size_t> limit, bool stacks) {
  const std::optional<std::string> asked = environment_text(record_variable);
  std::shared_ptr<RecordingFile> file = asked ? run::open_recording(folder, *asked, limit, stacks) : nullptr;
  run::join(folder, file != nullptr ? file->path() : "");
  return file;
}

}  // namespace

RecordingSession::RecordingSession(const ProfilerOptions& options) : is_recording_{options.record.has_value()} {
  const std::optional<std::size_t> limit = limit_of(options);
  const bool stacks = stacks_of(options);
  Requests& requests = process_requests();
  const std::scoped_lock lock{requests.mutex};
  const bool by_variable = !options.attach && !requests.socket_set_by_code &&
                           from_environment(attach_variable, parse_switch).value_or(false);
  const bool wants_socket = options.attach.value_or(by_variable);
  const std::optional<std::string> run_folder = environment_text(run::folder_variable);
  run::note_rank();

  // The file comes second, as emptying it cannot be undone.
  std::shared_ptr<Listener> listener =
      wants_socket && requests.socket_users == 0 ? open_listener(stacks, by_variable && run_folder) : nullptr;
  const bool attach = wants_socket && (listener != nullptr || requests.socket_users > 0);
  std::vector<std::shared_ptr<Output>> files;
  if (options.record) {
    file_ = files.emplace_back(std::make_shared<RecordingFile>(run::with_process_id(*options.record), limit, stacks));
  }
  if (run_folder) {
    if (!std::exchange(requests.is_in_run, true)) files.push_back(join_run(*run_folder, limit, stacks));
  } else if (!options.record) {
    files.push_back(open_by_variable(requests, limit, stacks));
  }
  std::erase(files, nullptr);
  if (listener != nullptr) requests.socket_path = listener->path();
  if (listener != nullptr || !files.empty()) {
    Recorder::of_process().submit([listener = std::move(listener), files = std::move(files)](Dispatcher& dispatcher) {
      if (listener != nullptr) dispatcher.listen(listener);
      for (const std::shared_ptr<Output>& file : files) dispatcher.add(file);
    });
  }

  if (options.record) ++requests.recordings_by_code;
  if (options.attach) requests.socket_set_by_code = true;
  if (attach && by_variable && !std::exchange(requests.socket_by_variable, true)) ++requests.socket_users;
  if (attach) {
    ++requests.socket_users;
    socket_path_ = requests.socket_path;
  }
}

RecordingSession::~RecordingSession() {
  if (!birth_.is_current() || (!is_recording_ && !socket_path_)) return;
  Requests& requests = process_requests();
  const std::scoped_lock lock{requests.mutex};
  if (is_recording_) --requests.recordings_by_code;
  const bool closes_socket = socket_path_ && --requests.socket_users == 0;
  if (!is_recording_ && !closes_socket) return;

  Recorder::if_any()->sample_and_submit([file = file_, closes_socket](Dispatcher& dispatcher) {
    if (const std::shared_ptr<Output> open = file.lock()) dispatcher.finish(*open);
    if (closes_socket) dispatcher.listen(nullptr);
  });
}

}  // namespace tidemark::events

#include "tidemark/recording/group.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <filesystem>
#include <iterator>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/attach.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/input.hpp"
#include "analysis/reader/runs.hpp"
#include "analysis/reader/sockets.hpp"

namespace tidemark::recording {
namespace {

constexpr std::chrono::milliseconds time_between_looks{200};
/// The memory is divided into at most this many shares, so that each process keeps some history.
constexpr std::size_t most_shares = 16;

/// The process that a target names by its id or by its socket.
std::optional<std::uint32_t> process_named(const std::filesystem::path& target) {
  std::error_code unknown;
  if (!std::filesystem::exists(target, unknown)) return parse_process_id(target.native());
  if (!is_own_socket(target) || !std::filesystem::equivalent(target.parent_path(), socket_folder(), unknown)) return {};
  return parse_process_id(target.stem().native());
}

/// From a recording's first chunk. Empty if that is damaged, which whoever opens it will be told.
Process process_recorded_in(const std::string& file) {
  Process process;
  try {
    const Input input{file};
    ChunkReader reader;
    std::optional<Chunk> first;
    for (std::uint64_t offset = 0; !first && offset < input.size(); offset += 64_KiB) {
      reader.feed(input.read_at(offset, 64_KiB));
      first = reader.next();
    }
    if (!first) return {};
    decode(*first, [&](const Event& event) {
      if (const auto* const found = std::get_if<Process>(&event.body)) process = *found;
    });
  } catch (const Error&) {
    return {};
  }
  return process;
}

bool has_ended(const Group::Member& member) { return member.source->status().state == Source::State::finished; }

}  // namespace

struct Group::State {
  void share_among(std::size_t count) { bytes_each = max_bytes / std::clamp<std::size_t>(count, 1, most_shares); }

  void add(Member member) {
    const std::scoped_lock lock{mutex};
    member.key = ++last_key;
    members.insert(std::ranges::upper_bound(members, member.rank, {}, &Member::rank), std::move(member));
  }

  void add_named(const std::string& target, bool is_alone) {
    Member member{.target = target, .source = std::make_shared<Source>(target, bytes_each)};
    if (!member.source->is_file()) {
      member.process = process_named(target).value_or(0);
    } else if (!is_alone) {
      member.source.reset();  // it has been seen to be a recording
      const Process process = process_recorded_in(target);
      member.process = process.id;
      member.rank = process.rank;
    }
    add(std::move(member));
  }

  void attach_to_newcomers(const Run& run) {
    const std::vector<Running> running = run.members();
    share_among(running.size());
    for (const Running& program : running) {
      const auto is_it = [&](const Member& member) { return member.process == program.process && !has_ended(member); };
      // Attaching to a stopped process would block, and delay the others.
      if (std::ranges::any_of(members, is_it) || is_stopped(program.process)) continue;
      try {
        add({0, program.socket, program.process, program.rank,
             std::make_shared<Source>(program.socket.native(), bytes_each)});
      } catch (const InvalidInput&) {
        continue;  // it has just ended, or else the next look tries again
      }
    }
  }

  void forget_oldest() {
    std::vector<Member> ended;  // it outlives the lock, as letting go of a history takes time
    std::ranges::copy_if(members, std::back_inserter(ended), has_ended);
    if (ended.size() <= most_ended) return;
    std::ranges::sort(ended, std::greater{}, &Member::key);
    const std::scoped_lock lock{mutex};
    std::erase_if(members,
                  [&](const Member& member) { return member.key <= ended[most_ended].key && has_ended(member); });
  }

  void follow(const Run& run, const std::stop_token& stop) {
    try {
      while (!stop.stop_requested() && run.is_running()) {
        attach_to_newcomers(run);
        forget_oldest();
        std::unique_lock lock{mutex};
        changed.notify_all();
        changed.wait_for(lock, stop, time_between_looks, [] { return false; });
      }
    } catch (const std::exception& error) {
      diagnose(std::string{"no more of the run's processes can be shown: "} + error.what());
    }
    const std::scoped_lock lock{mutex};
    may_grow = false;
    changed.notify_all();
  }

  std::size_t max_bytes = 0;
  std::size_t bytes_each = 0;  ///< fixed unless it is a run, and then only the thread uses it
  std::uint32_t named = 0;

  std::mutex mutex;
  std::condition_variable_any changed;
  std::vector<Member> members;  ///< only one thread ever changes it, so that one reads it freely
  std::uint64_t last_key = 0;
  bool may_grow = false;

  std::jthread thread;  ///< last, so that it has ended before the rest goes
};

std::string Group::Member::title() const {
  if (rank) return fmt::format("rank {}", *rank);
  return process != 0 ? fmt::format("process {}", process)
                      : printable(std::filesystem::path{target}.filename().native());
}

Group::Group(std::span<const std::string> targets, std::size_t max_bytes) : state_{std::make_unique<State>()} {
  if (targets.empty()) throw InvalidInput{"name a recording, a socket or a process"};
  State& state = *state_;
  state.max_bytes = max_bytes;
  state.named = targets.size() == 1 ? process_named(targets.front()).value_or(0) : 0;
  const std::optional<Run> run = state.named != 0 ? run_of(state.named) : std::nullopt;
  // A process may descend from a launcher and yet be no part of its run.
  if (!run || (is_own_socket(socket_of(state.named)) &&
               std::ranges::count(run->members(), state.named, &Running::process) == 0)) {
    state.share_among(targets.size());
    for (const std::string& target : targets) state.add_named(target, targets.size() == 1);
    return;
  }
  state.attach_to_newcomers(*run);
  state.may_grow = true;
  state.thread = std::jthread{[&state, run = *run](const std::stop_token& stop) { state.follow(run, stop); }};
}

Group::~Group() = default;

std::vector<Group::Member> Group::members() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->members;
}

bool Group::may_grow() const {
  const std::scoped_lock lock{state_->mutex};
  return state_->may_grow;
}

std::optional<Group::Member> Group::await_first(std::chrono::milliseconds time) const {
  std::unique_lock lock{state_->mutex};
  const std::vector<Member>& members = state_->members;
  if (!state_->changed.wait_for(lock, time, [&] { return !members.empty() || !state_->may_grow; })) return std::nullopt;
  if (members.empty()) throw InvalidInput{"the run has ended, and none of its processes could be attached to"};
  const auto named = std::ranges::find(members, state_->named, &Member::process);
  return state_->named != 0 && named != members.end() ? *named : members.front();
}

std::shared_ptr<Source> Group::open(const Member& member) const {
  return member.source != nullptr ? member.source : std::make_shared<Source>(member.target, state_->bytes_each);
}

const Group::Member& neighbour(std::span<const Group::Member> members, std::uint64_t key, int step) {
  const auto current = std::ranges::find(members, key, &Group::Member::key);
  if (current == members.end()) return members.front();
  const std::ptrdiff_t count = std::ssize(members);
  return members.begin()[(((current - members.begin() + step) % count) + count) % count];
}

std::optional<std::string> only_run() {
  const std::vector<Run> runs = list_runs();
  if (runs.size() != 1 || std::ranges::count(list_running(), 0U, &Running::launcher) != 0) return std::nullopt;
  return std::to_string(runs.front().launcher);
}

Group::Member first_member(const Group& group, bool is_patient) {
  using namespace std::chrono_literals;
  std::optional<Group::Member> first = group.await_first(is_patient ? 1s : Input::timeout);
  if (!first && !is_patient) throw InvalidInput{"no process of that run is using CUDA yet, or all that do are stopped"};
  if (!first) diagnose("waiting for a process of the run to use CUDA");
  while (!first) first = group.await_first(1h);
  return *first;
}

}  // namespace tidemark::recording

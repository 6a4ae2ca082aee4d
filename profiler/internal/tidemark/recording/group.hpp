#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tidemark/recording/source.hpp"

// Part of tidemark::reading.
namespace tidemark::recording {

/// The processes that a tool switches between: some that were named, or all those of a `tidemark run`, which a thread
/// of its own attaches to as they start. Thread-safe.
class Group {
 public:
  struct Member {
    /// "rank 3", "process 4242", or failing those its file's name.
    std::string title() const;

    std::uint64_t key = 0;  ///< no other member ever has it
    std::string target;
    std::uint32_t process = 0;  ///< 0 if it is not known
    std::optional<std::uint32_t> rank;
    std::shared_ptr<Source> source;  ///< null for one of several files, as reading them all at once would be slow
  };

  /// Of a run's processes that have ended, it keeps this many.
  static constexpr std::size_t most_ended = 16;

  /// Each of the targets, of which there must be one, is as for a Source. A lone one that is a run's launcher, or any
  /// process under that, brings in the whole run. They share `max_bytes`. Throws InvalidInput as Source does.
  explicit Group(std::span<const std::string> targets, std::size_t max_bytes = History::default_max_bytes);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  /// In order of rank. A run may have none yet, but never goes back to none.
  std::vector<Member> members() const;
  /// Whether more members may appear, because it is a run whose launcher is still running.
  bool may_grow() const;
  /// The member that was named, or else the first. Throws InvalidInput if the run ends without one, and gives nothing
  /// if the time is up.
  std::optional<Member> await_first(std::chrono::milliseconds time) const;
  /// Its source, which for a file may be opened afresh. Throws InvalidInput.
  std::shared_ptr<Source> open(const Member& member) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The member that lies `step` places on from the one with this key, going round; the first if that has been forgotten.
const Group::Member& neighbour(std::span<const Group::Member> members, std::uint64_t key, int step);

/// For a tool that is given no target: the launcher's id, if one run is all that this user has to attach to.
std::optional<std::string> only_run();

/// As `await_first`. An `is_patient` caller waits for as long as the run lasts, and says so on standard error; any
/// other gets InvalidInput after a few seconds.
Group::Member first_member(const Group& group, bool is_patient);

}  // namespace tidemark::recording

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/history.hpp"

// Part of tidemark::reading.
namespace tidemark::recording {

/// A process of this user's that allows attaching.
struct Running {
  std::uint32_t process = 0;
  std::string command;
  std::filesystem::path socket;
  std::uint32_t launcher = 0;         ///< the `tidemark run` that it is part of, or 0
  std::optional<std::uint32_t> rank;  ///< known only under that
};

/// In order of process. It attaches to none of them.
std::vector<Running> list_running();

/// A recording, a PyTorch snapshot or a running program, which a thread of its own reads into a history. Thread-safe.
class Source {
 public:
  enum class State : std::uint8_t {
    loading,   ///< a file
    live,      ///< a socket
    finished,  ///< there will be no more
  };

  struct Status {
    State state{};
    double progress = 0;     ///< through a file, from 0 to 1
    bool truncated = false;  ///< whether it has finished with no Ended: the file was cut, or the program vanished
    std::vector<std::string> problems;  ///< for people: the damage that was passed over
    /// Whether it is one of PyTorch's snapshots, which ends at a moment when its program was still running.
    bool is_snapshot = false;

    bool operator==(const Status&) const = default;
  };

  /// `target` is a file, a socket, or failing those a process id: a program's, or that of a `tidemark run` with one
  /// process. Throws InvalidInput, naming it and the cause, if it cannot be opened, is not a recording or is of a newer
  /// version. What a file has beyond `max_bytes` is read again when it is needed; of a program, the oldest is
  /// forgotten.
  explicit Source(std::string_view target, std::size_t max_bytes = History::default_max_bytes);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  /// Does not wait for the program.
  ~Source();

  const std::string& name() const noexcept;
  bool is_file() const noexcept;
  const History& history() const noexcept;
  Status status() const;

  /// Sends a program one of the requests in attach.hpp. One that has gone is soon `finished`.
  void request(std::string_view line) const noexcept;

  /// Until a file has been read, or a program's opening snapshot and first readings have come. It gives up on a
  /// program after a few seconds. If reading has had to stop, it throws the cause: InvalidInput past the ReadLimit or
  /// for any fault in a snapshot, or std::bad_alloc. What had been read by then must not pass for the whole.
  void wait_until_ready() const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace tidemark::recording

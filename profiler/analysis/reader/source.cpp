#include "tidemark/recording/source.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <limits>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/error_message.hpp"
#include "tidemark/read_limit.hpp"
#include "tidemark/recording/snapshot_file.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/input.hpp"
#include "analysis/reader/snapshot/import.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t max_listed_problems = 10;

/// The program's own counters come with the readings, so a first look waits for them.
bool has_readings(const HeapModel& model) {
  return std::ranges::any_of(model.series(), [&](const Series& series) { return model.value(series.id).has_value(); });
}

std::string cannot_open(std::string_view target, const std::exception& cause) {
  return fmt::format("cannot open \"{}\": {}", printable(target), cause.what());
}

void list_gaps(const std::vector<Interval>& gaps, std::vector<std::string>& problems) {
  for (std::size_t index = 0; index < std::min(gaps.size(), max_listed_problems); ++index) {
    const auto [begin, end] = gaps[index];
    problems.push_back(end > begin ? fmt::format("events are missing for {} after {}", format_duration(end - begin),
                                                 format_duration(begin))
                                   : fmt::format("events are missing after {}", format_duration(begin)));
  }
  if (gaps.size() > max_listed_problems) {
    problems.push_back(fmt::format("events are missing in {} places in all", format_count(gaps.size())));
  }
}

}  // namespace

struct Source::Reader {
  Reader(std::string_view target, std::size_t max_bytes)
      : name{target},
        input{target},
        is_snapshot{input.is_file() && is_snapshot_file(target)},
        // A snapshot's chunks cannot be read again, and are a small fraction of its size.
        history{is_snapshot ? std::numeric_limits<std::size_t>::max() : max_bytes} {
    status.state = input.is_file() ? State::loading : State::live;
    status.is_snapshot = is_snapshot;
    history.expect_bytes(input.size());
    if (!is_snapshot) read_stream_header();
    thread = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
  }

  /// Reads no further, so whatever the chunk reader throws here is about the stream as a whole.
  void read_stream_header() {
    std::size_t count = 0;
    while (count < stream_header().size()) {
      input.await_answer();
      const std::string_view bytes = input.read(std::span{buffer}.first(stream_header().size() - count));
      if (bytes.empty()) break;
      count += bytes.size();
      chunks.feed(bytes);
      chunks.next();
    }
    if (count == 0) throw InvalidInput{input.is_file() ? "it is empty" : "the connection was closed with no answer"};
  }

  void run(const std::stop_token& stop) noexcept {
    const std::stop_callback wake{stop, [this] { input.hang_up(); }};
    bool ended = false;
    std::exception_ptr fatal;
    try {
      if (is_snapshot) {
        read_snapshot(stop);
      } else {
        read_recording(stop);
      }
      ended = !stop.stop_requested() && history.latest()->ended();
    } catch (const ReadLimitExceeded& error) {
      fatal = std::make_exception_ptr(InvalidInput{cannot_open(name, error)});
      note_unread_rest(error);
    } catch (const std::bad_alloc& error) {
      fatal = std::current_exception();
      note_unread_rest(error);
    } catch (const std::exception& error) {
      // Unlike a recording, a snapshot has no part that stands alone.
      if (is_snapshot) fatal = std::make_exception_ptr(InvalidInput{cannot_open(name, error)});
      note_unread_rest(error);
    }
    update([&] {
      failure = fatal;
      status.state = State::finished;
      status.progress = 1;
      status.truncated = !ended;
    });
  }

  void read_recording(const std::stop_token& stop) {
    for (std::string_view bytes; !stop.stop_requested() && !(bytes = input.read(buffer)).empty();) {
      chunks.feed(bytes);
      take_chunks(stop);
    }
  }

  void read_snapshot(const std::stop_token& stop) {
    const auto stop_if_asked = [&] {
      if (stop.stop_requested()) throw SystemError{"the file was closed"};
    };
    std::uint64_t position = 0;
    const auto read = [&](std::span<char> room) {
      stop_if_asked();
      update([&] { note_progress(position); });
      const std::size_t count = input.read(room).size();
      position += count;
      return count;
    };
    snapshot::import_snapshot(read, input.size(), [&](Chunk chunk) {
      stop_if_asked();
      history.append(std::move(chunk));
    });
  }

  /// Under the lock.
  void note_progress(std::uint64_t position) {
    if (input.size() == 0) return;
    status.progress = std::min(1.0, static_cast<double>(position) / static_cast<double>(input.size()));
  }

  void take_chunks(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      try {
        std::optional<Chunk> chunk = chunks.next();
        if (!chunk) return;
        History::Reload reload = input.is_file() ? reload_for(*chunk) : nullptr;
        history.append(std::move(*chunk), std::move(reload));
      } catch (const ReadLimitExceeded&) {
        throw;
      } catch (const InvalidInput& error) {
        // The history sees from the chunks' numbers whether this has cost it any events.
        note_problem(error.what());
      }
      update([&] { note_progress(chunks.position()); });
    }
  }

  /// For the chunk that has just been read.
  History::Reload reload_for(const Chunk& chunk) {
    const std::size_t size = chunk.bytes.size();
    return [this, size, offset = chunks.position() - size, hash = std::hash<std::string>{}(chunk.bytes)] {
      const std::string bytes = input.read_at(offset, size);
      if (std::hash<std::string>{}(bytes) != hash) {
        note_problem("the file has changed since it was opened, so some moments can no longer be shown");
        return std::optional<Chunk>{};
      }
      ChunkReader again;
      again.feed(stream_header());
      again.feed(bytes);
      return again.next();
    };
  }

  void note_unread_rest(const std::exception& cause) {
    note_problem(fmt::format("the rest cannot be read: {}", error_message(cause)));
  }

  void note_problem(std::string problem) {
    update([&] {
      std::vector<std::string>& listed = status.problems;
      if (listed.size() == max_listed_problems) problem = "there is more damage than is listed";
      if (listed.size() <= max_listed_problems && std::ranges::find(listed, problem) == listed.end()) {
        listed.push_back(std::move(problem));
      }
    });
  }

  void update(const auto& change) {
    const std::scoped_lock lock{mutex};
    change();
    changed.notify_all();
  }

  std::string name;
  Input input;
  bool is_snapshot;
  History history;
  ChunkReader chunks;
  std::vector<char> buffer = std::vector<char>(64_KiB);

  std::mutex mutex;
  std::condition_variable changed;
  Status status;
  std::exception_ptr failure;  ///< set as it finishes

  std::jthread thread;  ///< last, so that it has ended before the rest goes
};

Source::Source(std::string_view target, std::size_t max_bytes) {
  try {
    reader_ = std::make_unique<Reader>(target, max_bytes);
  } catch (const Error& error) {
    throw InvalidInput{cannot_open(target, error)};
  }
}

Source::~Source() = default;

const std::string& Source::name() const noexcept { return reader_->name; }

bool Source::is_file() const noexcept { return reader_->input.is_file(); }

const History& Source::history() const noexcept { return reader_->history; }

Source::Status Source::status() const {
  Status result = [&] {
    const std::scoped_lock lock{reader_->mutex};
    return reader_->status;
  }();
  list_gaps(history().gaps(), result.problems);
  return result;
}

void Source::request(std::string_view line) const noexcept { reader_->input.send(line); }

void Source::wait_until_ready() const {
  const auto finished = [&] {
    if (reader_->failure) std::rethrow_exception(reader_->failure);
    return reader_->status.state == State::finished;
  };
  std::unique_lock lock{reader_->mutex};
  if (is_file()) {
    reader_->changed.wait(lock, finished);
    return;
  }

  const auto deadline = std::chrono::steady_clock::now() + Input::timeout;
  std::uint64_t seen = 0;
  while (reader_->changed.wait_until(lock, deadline, [&] { return finished() || history().revision() != seen; })) {
    if (finished()) return;
    seen = history().revision();
    lock.unlock();
    if (has_readings(*history().latest()) || std::chrono::steady_clock::now() >= deadline) return;
    lock.lock();
  }
}

}  // namespace tidemark::recording

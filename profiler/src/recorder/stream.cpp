#include "recorder/stream.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

#include "tidemark/error.hpp"

#include "recorder/process.hpp"

namespace tidemark::events {
namespace {

/// Outputs are seen to between batches, so that a backlog does not keep a file or a viewer waiting.
constexpr std::uint64_t batch_events = 4096;

}  // namespace

Stream::Stream(Queues& queues, Sampler& sampler, std::atomic<std::uint64_t>& progress)
    : queues_{queues}, sampler_{sampler}, progress_{progress} {
  journal_.add(this_process());
  sampler_.start();
  queues_.resume();
  Queues::set_wanted(true, false);
  // An earlier stream may have left events unread, and nothing tells what became of their blocks and buffers since.
  queues_.skip_earlier();
  unheard_ = Source::witnesses();
}

Stream::~Stream() {
  Queues::set_wanted(false, false);
  sampler_.stop();
}

void Stream::add(std::shared_ptr<Output> output) { outputs_.push_back(std::move(output)); }

void Stream::finish(Output& output) {
  flush();
  output.write(journal_.farewell());
}

void Stream::work() {
  if (queues_.is_dropping()) {
    read_until(Queues::next_sequence());
    transcript_.lose_track();
    journal_.count_lost(queues_.resume());
    unheard_ = Source::witnesses();
  }
  if (!unheard_.empty()) take_snapshots();
  has_begun_ = true;
  if (std::optional<Readings> readings = sampler_.take()) {
    read_until(readings->moment.sequence);
    transcript_.take(std::move(*readings));
  }
  read_until(Queues::next_sequence());
  queues_.reclaim();
  tend_outputs();
}

void Stream::flush() {
  work();
  // The queues may have filled during that.
  if (queues_.is_dropping()) work();
  journal_.flush();
}

void Stream::read_until(std::uint64_t end) {
  while (queues_.position() < end) {
    const std::uint64_t start = queues_.position();
    queues_.read(std::min(end, start + batch_events), transcript_);
    if (queues_.position() != start) {
      ++progress_;
    } else {
      // The thread that is writing the next event has been interrupted.
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
    tend_outputs();
  }
}

void Stream::take_snapshots() {
  std::erase_if(unheard_, [&](const std::shared_ptr<Witness>& witness) { return ask(*witness); });
}

bool Stream::ask(Witness& witness) {
  std::optional<HeapSnapshot> snapshot;
  bool is_whole = true;
  try {
    const auto is_missing = [&](std::uint64_t id) { return !transcript_.knows_buffer(id); };
    const std::scoped_lock lock{witness.mutex};
    if (witness.heap) snapshot = witness.heap();
    if (witness.buffers) is_whole = witness.buffers(is_missing);
  } catch (const std::exception& error) {
    diagnose(std::string{"an allocator is missing from the recording: "} + error.what());
  }

  if (snapshot) {
    read_until(snapshot->moment.sequence);
    transcript_.take(witness.id, witness.info, *snapshot);
  }
  ++progress_;
  return is_whole;
}

void Stream::tend_outputs() {
  std::erase_if(outputs_, [](const auto& output) { return output->is_closed(); });
  Queues::set_wanted(true, std::ranges::any_of(outputs_, &Output::with_stacks));
  if (!has_begun_) return;

  const bool due = journal_.is_checkpoint_due();
  given_checkpoint_.clear();
  for (const auto& output : outputs_) {
    if (output->wants_checkpoint() || (due && output->is_following())) given_checkpoint_.push_back(output.get());
  }
  if (!given_checkpoint_.empty()) journal_.write_checkpoint(due || given_checkpoint_.size() == outputs_.size());

  if (const auto now = std::chrono::steady_clock::now(); now - flushed_at_ >= max_chunk_age) {
    journal_.flush();
    flushed_at_ = now;
  }
}

void Stream::deliver(const recording::Chunk& chunk) {
  if (chunk.kind == recording::ChunkKind::events) {
    for (const auto& output : outputs_) output->write(chunk);
  } else {
    for (Output* output : given_checkpoint_) output->write(chunk);
  }
  ++progress_;
}

}  // namespace tidemark::events

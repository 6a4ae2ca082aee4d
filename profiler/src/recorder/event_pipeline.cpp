#include "recorder/event_pipeline.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

#include "tidemark/error.hpp"

#include "recorder/process.hpp"

namespace tidemark::events {
namespace {

/// Outputs are updated between batches, so that a long backlog does not keep a file or a viewer waiting.
constexpr std::size_t batch_events = 4096;

void catch_up_with_backlogs() {
  for (const std::shared_ptr<SnapshotProvider>& provider : Source::providers()) {
    const std::scoped_lock lock{provider->mutex};
    if (provider->catch_up) provider->catch_up();
  }
}

}  // namespace

EventPipeline::EventPipeline(EventQueues& queues, Sampler& sampler, std::atomic<std::uint64_t>& progress)
    : queues_{queues}, sampler_{sampler}, progress_{progress} {
  writer_.add(this_process());
  sampler_.start();
  queues_.resume();
  EventQueues::set_wanted(true, false);
  // An earlier pipeline may have left events unread. They are stale, as later changes to their blocks and buffers were
  // not queued.
  queues_.skip_earlier();
  awaiting_snapshot_ = Source::providers();
}

EventPipeline::~EventPipeline() {
  EventQueues::set_wanted(false, false);
  sampler_.stop();
}

void EventPipeline::add(std::shared_ptr<Output> output) { outputs_.push_back(std::move(output)); }

void EventPipeline::finish(Output& output) {
  flush();
  output.write(writer_.final_chunk());
}

void EventPipeline::work() {
  if (queues_.is_dropping()) {
    read_until(Moment::now());
    encoder_.mark_gap();
    writer_.count_lost(queues_.resume());
    awaiting_snapshot_ = Source::providers();
  }
  if (!awaiting_snapshot_.empty()) take_snapshots();
  has_begun_ = true;
  if (std::optional<Readings> readings = sampler_.take()) {
    read_until(readings->moment);
    encoder_.encode(std::move(*readings));
  }
  read_until(Moment::now());
  queues_.reclaim();
  category_gauges_.update(writer_.model());
  update_outputs();
}

void EventPipeline::flush() {
  work();
  // The queues may have filled during that.
  if (queues_.is_dropping()) work();
  writer_.flush();
}

void EventPipeline::read_until(Moment end) {
  catch_up_with_backlogs();
  while (true) {
    if (queues_.read(end, batch_events, encoder_) != 0) {
      ++progress_;
    } else if (queues_.position() >= end.sequence) {
      return;
    } else {
      // The thread that is writing the next event has been interrupted.
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
    update_outputs();
  }
}

void EventPipeline::take_snapshots() {
  std::erase_if(awaiting_snapshot_,
                [&](const std::shared_ptr<SnapshotProvider>& provider) { return take_snapshot(*provider); });
}

bool EventPipeline::take_snapshot(SnapshotProvider& provider) {
  std::optional<HeapSnapshot> snapshot;
  bool is_whole = true;
  try {
    const auto is_missing = [&](std::uint64_t id) { return !encoder_.knows_buffer(id); };
    const std::scoped_lock lock{provider.mutex};
    if (provider.heap) snapshot = provider.heap();
    if (provider.buffers) is_whole = provider.buffers(is_missing);
  } catch (const std::exception& error) {
    diagnose(std::string{"an allocator is missing from the recording: "} + error.what());
  }

  if (snapshot) {
    read_until(snapshot->moment);
    HeapInfo info = provider.info;
    info.limit = provider.limit;
    encoder_.encode(provider.id, info, *snapshot);
  }
  ++progress_;
  return is_whole;
}

void EventPipeline::update_outputs() {
  std::erase_if(outputs_, [](const auto& output) { return output->is_closed(); });
  EventQueues::set_wanted(true, std::ranges::any_of(outputs_, &Output::with_stacks));
  if (!has_begun_) return;

  const bool due = writer_.is_checkpoint_due();
  given_checkpoint_.clear();
  for (const auto& output : outputs_) {
    if (output->wants_checkpoint() || (due && output->is_following())) given_checkpoint_.push_back(output.get());
  }
  if (!given_checkpoint_.empty()) writer_.write_checkpoint(due || given_checkpoint_.size() == outputs_.size());

  if (const auto now = std::chrono::steady_clock::now(); now - flushed_at_ >= max_chunk_age) {
    writer_.flush();
    flushed_at_ = now;
  }
}

void EventPipeline::deliver(const recording::Chunk& chunk) {
  if (chunk.kind == recording::ChunkKind::events) {
    for (const auto& output : outputs_) output->write(chunk);
  } else {
    for (Output* output : given_checkpoint_) output->write(chunk);
  }
  ++progress_;
}

}  // namespace tidemark::events

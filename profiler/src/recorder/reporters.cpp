// The public calls that report events. Each writes a payload to the calling thread's queue.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include <execinfo.h>

#include "tidemark/calls/clock.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/events/self_reported.hpp"

#include "base/text.hpp"
#include "recorder/event_encoder.hpp"
#include "recorder/event_queues.hpp"
#include "recorder/payloads.hpp"
#include "recorder/recorder.hpp"
#include "recorder/sources.hpp"

[[gnu::tls_model("initial-exec")]] constinit thread_local bool tidemark::detail::self_reported = false;

namespace tidemark::events {
namespace {

constexpr std::size_t max_frames = 64;

/// Steps are counted while nobody watches too, so that a viewer that attaches late has the program's own numbers.
constinit std::atomic<std::uint64_t> step_count = 0;

template <class Payload>
void post(const Payload& payload, std::span<void* const> stack = {}) noexcept {
  static_assert(std::is_trivially_copyable_v<Payload> && sizeof(Payload) % alignof(QueueEntry) == 0);
  const auto encode = [](EventEncoder& encoder, const QueueEntry& entry) {
    encoder.encode(entry, *reinterpret_cast<const Payload*>(entry.payload()));
  };

  ThreadQueue* queue = EventQueues::of_this_thread();
  QueueEntry* entry = queue != nullptr ? queue->begin(encode, sizeof(Payload), stack.size()) : nullptr;
  if (entry == nullptr) return;
  auto* copy = new (entry + 1) Payload{payload};
  if (!stack.empty()) std::memcpy(static_cast<void*>(copy + 1), std::as_bytes(stack).data(), stack.size_bytes());
  queue->commit();
}

template <class Payload>
[[gnu::noinline]] void post_with_stack(const Payload& payload) noexcept {
  std::array<void*, max_frames> frames;
  const int count = backtrace(frames.data(), max_frames);
  post(payload, std::span{frames}.first(static_cast<std::size_t>(count)));
}

bool needs_this_threads_stack(const Origin& origin) noexcept {
  const ThreadQueue* queue = EventQueues::of_this_thread();
  return queue != nullptr && !queue->is_backdated() && attribution_of(origin.provenance).native_stack == nullptr;
}

template <class Payload>
void post_allocation(const Payload& payload) noexcept {
  if (EventQueues::with_stacks() && needs_this_threads_stack(payload.what.origin)) return post_with_stack(payload);
  post(payload);
}

template <class What>
payloads::From<What> from(std::uint32_t source, const What& what) {
  return {source, what};
}

std::unique_ptr<Source> make_source(std::uint32_t id, const HeapInfo& info, decltype(SnapshotProvider::heap) heap,
                                    decltype(SnapshotProvider::buffers) buffers) {
  return std::make_unique<Source>(std::make_shared<SnapshotProvider>(id, info, std::move(heap), std::move(buffers)));
}

}  // namespace

std::uint64_t Stopwatch::now() noexcept { return call_clock.now(); }

void Stopwatch::report(const Activity& activity) const noexcept {
  if (is_running()) post(payloads::Timed{activity, start_});
}

void report(const kernels::Work& work) noexcept { post(work); }

void step_ended() noexcept { post(payloads::StepEnded{++step_count}); }

std::uint64_t steps_ended() noexcept { return step_count.load(std::memory_order_relaxed); }

void exit_began() noexcept { post(payloads::ExitBegan{}); }

void classify(const void* address, Category category, Label module) noexcept {
  post(payloads::Classified{address, category, module});
}

Moment Moment::now() noexcept { return {EventQueues::next_sequence(), call_clock.now()}; }

// The reporter registers before it checks whether events are wanted, and the recorder enables events before it reads
// the registry. So the recorder learns of the heap from the event, from a snapshot, or from both.
HeapReporter::HeapReporter(const HeapInfo& info, std::function<HeapSnapshot()> snapshot)
    : id_{Source::new_id()}, source_{make_source(id_, info, std::move(snapshot), nullptr)} {
  post(from(id_, payloads::Opened{info}));
}

HeapReporter::~HeapReporter() {
  if (source_->is_inherited()) return;
  // If events have been dropped, this is the last chance of a snapshot.
  Recorder::catch_up();
  source_.reset();
  post(from(id_, payloads::Closed{}));
}

void HeapReporter::mapped(const void* address, std::size_t bytes) const noexcept {
  post(from(id_, payloads::Mapped{{address, bytes}, true}));
}

void HeapReporter::unmapped(const void* address, std::size_t bytes) const noexcept {
  post(from(id_, payloads::Mapped{{address, bytes}, false}));
}

void HeapReporter::relocated(const void* address, std::size_t bytes, Residency to) const noexcept {
  post(from(id_, payloads::Relocated{{address, bytes}, to}));
}

void HeapReporter::offloaded(std::size_t total) const noexcept { post(from(id_, payloads::Offloaded{total})); }

void HeapReporter::moved(const Move& move) const noexcept { post(from(id_, move)); }

void HeapReporter::limit_changed(std::size_t bytes) const noexcept {
  source_->set_limit(bytes);
  post(from(id_, payloads::LimitChanged{bytes}));
}

[[gnu::flatten]] void HeapReporter::allocated(const Block& block) const noexcept {
  if (wanted()) post_allocation(from(id_, block));
}

[[gnu::flatten]] void HeapReporter::freed(const void* address, bool pending) const noexcept {
  post(from(id_, payloads::Freed{address, pending}));
}

void HeapReporter::withheld(const void* address, std::size_t bytes) const noexcept {
  post(from(id_, payloads::Withheld{{address, bytes}}));
}

void HeapReporter::settled(const void* address) const noexcept { post(from(id_, payloads::Settled{address})); }

void HeapReporter::refused(std::size_t bytes, const Origin& origin, std::string_view explanation) const noexcept {
  if (!wanted()) return;
  auto payload = from(id_, payloads::Refused{.bytes = bytes, .origin = origin});
  explanation = cut(explanation, payload.what.explanation.size());
  payload.what.length = explanation.size();
  std::ranges::copy(explanation, payload.what.explanation.begin());

  // Catch up first, so that the queue has room for the OOM event, and the recorded heap and metrics are current.
  flush();
  post_allocation(payload);
  Recorder::catch_up();
}

BufferReporter::BufferReporter(Label device, std::function<bool(const IsMissing&)> snapshot)
    : device_{device}, id_{Source::new_id()}, source_{make_source(id_, {}, nullptr, std::move(snapshot))} {}

BufferReporter::~BufferReporter() = default;

void BufferReporter::changed(const Buffer& buffer) const noexcept { post(payloads::On<Buffer>{device_, buffer}); }

void BufferReporter::accessed(const BufferUse& use) noexcept { post(use); }

void BufferReporter::released(std::uint64_t id) noexcept { post(payloads::Released{id}); }

void BufferReporter::checked(const CheckTotal& total) const noexcept {
  post(from(id_, payloads::On<CheckTotal>{device_, total}));
}

void BufferReporter::bounced(const BounceTotal& total) const noexcept {
  post(from(id_, payloads::On<BounceTotal>{device_, total}));
}

}  // namespace tidemark::events

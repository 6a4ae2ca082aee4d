#include "profiler/recording/fuzz_target.hpp"

#include <random>
#include <string>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/recording/history.hpp"

#include "profiler/recording/streams.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

std::size_t refused_count = 0;

void check_model(const HeapModel& model) {
  for (const HeapFigures& figures : model.heaps()) {
    Ledger counted{.reserved = figures.bytes.reserved, .cached = figures.bytes.cached};
    model.for_each_block(figures.heap.id, [&](const Block& held) {
      (held.pending ? counted.pending : counted.requested) += held.block.bytes;
      (held.pending ? counted.pending : counted.padding) += held.block.padding;
    });
    invariant(counted == figures.bytes, "the ledger is that of the blocks");
    invariant(counted.reserved <= max_heap_bytes && counted.cached <= counted.reserved, "nothing has wrapped");
  }
  HeapModel again;
  model.describe([&](const Event& event) { again.apply(event); });
  invariant(state_of(again) == state_of(model), "a checkpoint loses nothing");
}

void check_curves(const History& history, Interval interval) {
  constexpr std::size_t steps = 5;
  for (const HeapId heap : {HeapId{1}, HeapId{2}}) {
    const MemoryCurve curve = history.memory(heap, interval, steps);
    const auto peak = static_cast<double>(history.peak(heap).requested);
    for (std::size_t step = 0; step < steps; ++step) {
      for (const auto* layers : {&curve.by_label, &curve.by_category, &curve.by_line}) {
        double sum = 0;
        for (const MemoryCurve::Layer& layer : *layers) sum += layer.bytes[step];
        invariant(sum == curve.by_state[0].bytes[step] && sum <= peak, "the layers add up within the peak");
      }
    }
  }
  for (const ActivityMark& mark : history.activities(interval, steps)) {
    invariant(mark.when.begin <= interval.end && mark.when.end >= interval.begin, "a mark touches its interval");
  }
  for (const WorkMark& mark : history.device_work(interval, steps)) {
    invariant(mark.when.begin <= interval.end && mark.when.end >= interval.begin, "work touches its interval");
    invariant(mark.when.end <= mark.reported_at && mark.busy >= Time{}, "work is reported after it has taken its time");
  }
  invariant(history.readings(SeriesId{1}, interval, steps).size() == steps, "each step has a reading");
}

void exercise(std::string_view stream) {
  History history{stream.size() % 2 == 0 ? History::default_max_bytes : 1024};
  for (Chunk& chunk : read_chunks(stream, 100).chunks) {
    try {
      history.append(std::move(chunk));
    } catch (const InvalidInput&) {
      ++refused_count;
    }
  }
  const auto [begin, end] = history.extent();
  for (const Time time : {begin, begin + ((end - begin) / 2), end}) check_model(*history.at(time));
  check_curves(history, {begin, end});
  check_curves(history, {end - Time{3}, Time::max()});
  Time last{};
  history.replay([&](const Event& event, const HeapModel&) {
    invariant(event.time >= std::exchange(last, event.time), "time never falls");
  });
}

void mutate_text(std::string& bytes, std::size_t max_size) {
  const std::size_t size = bytes.size();
  bytes.resize(max_size);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, max_size));
}

void mutate_chunks(std::vector<Chunk>& chunks, std::minstd_rand& random) {
  const auto chosen = chunks.begin() + static_cast<std::ptrdiff_t>(random() % chunks.size());
  OpenChunk open{*chosen};
  switch (random() % 16) {
    case 0:
      chunks.erase(chosen);
      return;
    case 1:
      chunks.insert(chosen, Chunk{chunks[random() % chunks.size()]});
      return;
    case 2:
    case 3:
      mutate_text(open.fields, OpenChunk::field_bytes);
      open.fields.resize(OpenChunk::field_bytes);
      break;
    default:
      mutate_text(open.plain, open.plain.size() + 64);
  }
  chosen->bytes = open.sealed();
}

}  // namespace

std::size_t refused_chunks() { return refused_count; }

}  // namespace tidemark::test

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tidemark::test::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size, unsigned seed) {
  std::minstd_rand random{seed};
  auto chunks = tidemark::test::read_chunks({reinterpret_cast<const char*>(data), size}).chunks;
  if (chunks.empty() || random() % 10 == 0) return LLVMFuzzerMutate(data, size, max_size);
  tidemark::test::mutate_chunks(chunks, random);
  return tidemark::test::stream_of(chunks).copy(reinterpret_cast<char*>(data), max_size);
}

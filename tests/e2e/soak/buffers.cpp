// The steps on buffers. Together they are more than the limit has room for, so they spill.

#include <utility>

#include "e2e/soak/worker.hpp"

namespace tidemark::soak {
namespace {

constexpr std::size_t most_buffers = 12;

}  // namespace

Array Worker::new_array(std::size_t bytes, const BufferOptions& options) {
  const Array array{runtime_.buffer<std::int32_t>(bytes / 4, options), new_seed()};
  const Place place = any_place();
  patterns_.write(array.buffer.overwrite(place).data(), bytes, array.seed, place);
  tally_.add(Count::buffers);
  return array;
}

void Worker::check(const Array& array, Place place) const {
  patterns_.check(Subject::buffer, array.buffer.read(place).data(), array.buffer.size_bytes(), array.seed, place);
}

void Worker::make_buffer() {
  if (arrays_.size() >= most_buffers) drop_buffer();
  const std::size_t bytes = one_in(2) ? size_between(1_MiB, 8_MiB) : size_between(4, 1_MiB);
  const MemoryKind kind = one_in(8) ? MemoryKind::pageable : MemoryKind::pinned;
  arrays_.push_back(new_array(bytes, {.label = "buffer", .host_memory = kind}));
}

void Worker::drop_buffer() {
  if (arrays_.empty()) return;
  const std::size_t chosen = below(arrays_.size());
  check(arrays_[chosen], any_place());
  take(arrays_, chosen);
}

void Worker::read_buffer() {
  if (!arrays_.empty()) check(arrays_[below(arrays_.size())], any_place());
}

/// In two views, which may be written in different places.
void Worker::write_buffer() {
  if (arrays_.empty()) return;
  Array& array = arrays_[below(arrays_.size())];
  const std::size_t split = below(array.buffer.size());
  const Patterns::Seed seed = new_seed();
  const auto rewrite = [&](std::size_t offset, std::size_t size, Place place) {
    const Access words = array.buffer.view(offset, size).write(place);
    patterns_.check(Subject::buffer, words.data(), words.size_bytes(), Patterns::word(offset, array.seed), place);
    patterns_.write(words.data(), words.size_bytes(), Patterns::word(offset, seed), place);
  };
  rewrite(0, split, any_place());
  // Not on a stream, where running out of memory would leave it half written.
  rewrite(split, array.buffer.size() - split, host);
  array.seed = seed;
}

void Worker::move_buffer() {
  if (arrays_.empty()) return;
  const AnyBuffer& buffer = arrays_[below(arrays_.size())].buffer;
  if (one_in(2)) return buffer.prefetch(any_place());
  buffer.relocate(any_place());
}

void Worker::pass_buffer() {
  if (arrays_.empty()) return;
  const std::scoped_lock lock{commons_.mutex};
  std::vector<Array>& passed = commons_.passed_arrays;
  passed.push_back(take(arrays_, below(arrays_.size())));
  if (passed.size() > 1) arrays_.push_back(take(passed, 0));
}

/// Now and then it is replaced, so that any thread may be the last to let go of it.
void Worker::read_shared_buffer() {
  std::optional<Array> array;
  if (one_in(10)) array = new_array(size_between(64_KiB, 4_MiB), {.label = "shared"});
  {
    const std::scoped_lock lock{commons_.mutex};
    if (array) {
      commons_.shared.swap(array);
    } else {
      array = commons_.shared;
    }
  }
  if (array) check(*array, any_place());
}

}  // namespace tidemark::soak

#include "runtime/buffer_programs/actor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string_view>
#include <thread>
#include <utility>

#include <gtest/gtest.h>

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t owned_streams = 3;
/// The most that one step on a stream reads back. Copies between buffers, and the host, read any amount.
constexpr std::size_t window = 8_KiB;

}  // namespace

Actor::Actor(Rig& rig, unsigned seed)
    : rig_{rig}, random_{seed}, readbacks_{Readback{rig.runtime(0).device()}, Readback{rig.runtime(1).device()}} {
  for (const std::size_t index : {0U, 1U}) {
    Runtime& runtime = rig.runtime(index);
    while (streams_[index].size() < owned_streams) streams_[index].push_back(runtime.make_stream());
    streams_[index].push_back(runtime.bare_stream(StreamHandle::process_default));
    streams_[index].push_back(runtime.bare_stream(StreamHandle::per_thread));
  }
}

void Actor::step() {
  try {
    act();
  } catch (const OutOfMemory&) {
    ++refused_steps_;
  } catch (const InvalidInput& error) {
    if (!std::string_view{error.what()}.ends_with("is pinned, and cannot be moved")) throw;
    ++refused_steps_;
  }
}

void Actor::finish() {
  unpin();
  free_raw();
  for (Readback& readback : readbacks_) readback.compare();
}

void Actor::act() {
  const std::size_t slot = below(Rig::slots);
  const std::shared_ptr<Subject> subject = rig_.subject(slot);
  if (!subject) return create(slot);

  const std::size_t choice = below(100);
  const Part part = any_part(*subject);
  const Site site = any_site(slot);
  if (choice < 22) return read(part, site);
  if (choice < 38) return write(part, site);
  if (choice < 52) return overwrite(part, site);
  if (choice < 60) {
    // Two accesses are always opened in the order of their slots, so threads never wait for each other in a circle.
    const std::size_t later = slot + below(Rig::slots - slot);
    const std::shared_ptr<Subject> target = later != slot ? rig_.subject(later) : nullptr;
    return target ? copy(part, any_part(*target), site) : read(part, site);
  }
  if (choice < 68) return part.view.prefetch(site.place());
  if (choice < 73) return part.view.relocate(site.place());
  if (choice < 76) return rig_.replace(slot, nullptr);
  if (choice < 80) return pinned_ ? unpin() : pin(subject);

  const std::size_t runtime = runtime_for(slot);
  const Stream& stream = any_stream(runtime);
  if (choice < 86) return raw_ ? free_raw() : allocate_raw(runtime, stream);
  if (choice < 96) return jostle(rig_.runtime(runtime).device(), stream.handle());
  if (choice < 97) return stream.synchronize();
  streams_[runtime][below(owned_streams)] = rig_.runtime(runtime).make_stream();
}

std::size_t Actor::any_size(bool large) {
  return large ? rig_.page() / 2 + below(rig_.page()) : 1 + below(rig_.page() >> (3 + below(8)));
}

/// Most slots belong with the first runtime, which keeps it full. One use in eight is on the other.
std::size_t Actor::runtime_for(std::size_t slot) { return (slot % 4 == 3) != (below(8) == 0) ? 1 : 0; }

Actor::Site Actor::any_site(std::size_t slot) {
  if (below(4) == 0) return {};
  const std::size_t runtime = runtime_for(slot);
  return {runtime, any_stream(runtime)};
}

/// The whole buffer, or a view nested up to three deep. It is never empty.
Actor::Part Actor::any_part(Subject& subject) {
  Part part{subject.buffer, subject.expected};
  for (int depth = 0; depth < 3 && below(2) == 0; ++depth) part = at_most(part, 1 + below(part.view.size()));
  return part;
}

Actor::Part Actor::at_most(const Part& part, std::size_t size) {
  return size >= part.view.size() ? part : part.narrow(below(part.view.size() - size + 1), size);
}

void Actor::create(std::size_t slot) {
  using enum MemoryKind;
  constexpr std::array kinds{pinned, pinned, pinned, pinned, pageable, pageable, write_combined, managed};
  const BufferOptions options{.zeroed = below(3) == 0, .host_memory = kinds[below(kinds.size())]};
  // The host is slow to read the other two kinds.
  const std::size_t size =
      any_size((options.host_memory == pinned || options.host_memory == pageable) && below(6) != 0);
  Runtime& runtime = rig_.runtime(runtime_for(slot));
  auto subject = std::make_shared<Subject>(Subject{runtime.buffer<std::uint8_t>(size, options), {size, std::byte{0}}});
  if (!options.zeroed) overwrite({subject->buffer, subject->expected}, any_site(slot));
  rig_.replace(slot, std::move(subject));
}

void Actor::read(const Part& part, const Site& site) {
  const auto access = part.view.read_bytes(site.place());
  check(part, access.data(), site);
}

void Actor::write(const Part& part, const Site& site) {
  const auto access = part.view.write_bytes(site.place());
  check(part, access.data(), site);
  const Part changed = at_most(part, 1 + below(part.view.size()));
  fill(changed, access.data() + (changed.view.offset() - part.view.offset()), site);
}

void Actor::overwrite(const Part& part, const Site& site) {
  const auto access = part.view.overwrite_bytes(site.place());
  fill(part, access.data(), site);
}

void Actor::copy(const Part& from, const Part& to, const Site& site) {
  const std::size_t size = std::min(from.view.size(), to.view.size());
  const Part source = at_most(from, size);
  const Part target = at_most(to, size);
  const auto input = source.view.read_bytes(site.place());
  const auto output = target.view.overwrite_bytes(site.place());
  std::ranges::copy(source.expected, target.expected.begin());
  if (site.stream) {
    insist([&] { device_of(site).copy(output.data(), input.data(), size, site.stream->handle()); });
  } else {
    rig_.note_host_access(source.view, input, Access::read);
    rig_.note_host_access(target.view, output, Access::write);
    std::memcpy(output.data(), input.data(), size);
  }
}

void Actor::pin(std::shared_ptr<Subject> subject) {
  Pin pin = subject->buffer.pin();
  const void* const address = subject->buffer.info().device.address;
  pinned_.emplace(Pinned{std::move(subject), std::move(pin), address});
}

void Actor::unpin() {
  if (pinned_ && pinned_->address != nullptr) {
    EXPECT_EQ(pinned_->subject->buffer.info().device.address, pinned_->address) << "a pinned buffer has moved";
  }
  pinned_.reset();
}

/// Filling it spoils any buffer that still has a use for the memory, and the other way round.
void Actor::allocate_raw(std::size_t runtime, const Stream& stream) {
  Runtime& owner = rig_.runtime(runtime);
  const Raw& raw = raw_.emplace(Raw{owner.allocate(any_size(below(4) != 0), stream), runtime, stream, any_byte()});
  insist([&] { owner.device().fill(raw.block.data(), raw.value, raw.block.size(), stream.handle()); });
}

void Actor::free_raw() {
  if (!raw_) return;
  const std::vector expected(std::min(window, raw_->block.size()), raw_->value);
  readbacks_[raw_->runtime].expect(raw_->block.as<std::byte>(), expected, raw_->stream.handle());
  raw_.reset();
}

/// Changes which stream is ahead. A simulator's stand still until they are pushed, and real ones run until held up.
void Actor::jostle(Device& device, StreamHandle stream) {
  if (auto* const simulator = dynamic_cast<Simulator*>(&device)) return simulator->advance(stream, 1 + below(10));
  device.enqueue([] { std::this_thread::sleep_for(std::chrono::microseconds{500}); }, stream);
}

void Actor::check(const Part& part, const std::byte* data, const Site& site) {
  if (site.stream) {
    const Part seen = at_most(part, window);
    data += seen.view.offset() - part.view.offset();
    readbacks_[site.runtime].expect(data, seen.expected, site.stream->handle());
  } else {
    rig_.note_host_access(part.view, {data, part.view.size()}, Access::read);
    expect_same({data, part.view.size()}, part.expected);
  }
}

void Actor::fill(const Part& part, std::byte* data, const Site& site) {
  const std::byte value = any_byte();
  const std::size_t size = part.view.size();
  std::memset(part.expected.data(), std::to_integer<int>(value), size);
  if (site.stream) {
    insist([&] { device_of(site).fill(data, value, size, site.stream->handle()); });
  } else {
    rig_.note_host_access(part.view, {data, size}, Access::write);
    std::memset(data, std::to_integer<int>(value), size);
  }
}

}  // namespace tidemark::test

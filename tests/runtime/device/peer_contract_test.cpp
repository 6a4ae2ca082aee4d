#include <array>
#include <span>

#include "runtime/device/fixture.hpp"
#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t length = 4_KiB;

TEST_P(Contract, ItsPeersAreItselfAndItsOwnSort) {
  const auto peer = open_peer();
  EXPECT_TRUE(device->is_peer(*device));
  EXPECT_TRUE(device->is_peer(*peer));
  EXPECT_TRUE(peer->is_peer(*device));

  Simulator stranger;
  const StreamHandle stream = make_stream();
  EXPECT_FALSE(device->is_peer(stranger));
  EXPECT_THROW(device->wait_for_peer(stream, stranger, stranger.create_event()), SystemError);
  EXPECT_THROW(device->copy_from_peer(nullptr, stranger, nullptr, 0, stream), SystemError);
}

TEST_P(Contract, ACopyFromAPeersPagesFollowsThePeersEvent) {
  for (const auto& peer : {open_peer(), device}) {
    const StreamHandle consumer = make_stream();
    std::byte* const target = make_range(1);
    device->map(target, make_pages(1));
    const StreamHandle producer = peer->create_stream();
    const EventHandle filled = peer->create_event();
    std::byte* const source = peer->reserve_range(page);
    const std::array pages{peer->create_page(page)};
    peer->map(source, pages);

    Gate gate{*peer, producer};
    peer->fill(source, std::byte{3}, page, producer);
    peer->record(filled, producer);
    device->wait_for_peer(consumer, *peer, filled);
    peer->destroy_event(filled);
    EXPECT_FALSE(device->is_idle(consumer));
    gate.open();
    device->copy_from_peer(target, *peer, source, page, consumer);
    device->synchronize(consumer);
    EXPECT_THAT(read(target, page), AllAre(3));

    device->unmap(target, page);
    peer->unmap(source, page);
    peer->destroy_page(pages[0]);
    peer->release_range(source, page);
    peer->destroy_stream(producer);
  }
}

TEST_P(Contract, APeerUsesPagesThatWereMappedBeforeOrAfterTheyWereOpenedToIt) {
  std::byte* const range = make_range(3);
  device->map(range, make_pages(3));
  device->unmap(range + page, 2 * page);
  const auto peer = open_peer();
  device->open_pages_to(*peer);
  device->map(range + page, make_pages(1));

  const StreamHandle theirs = peer->create_stream();
  peer->fill(range, std::byte{5}, 2 * page, theirs);
  peer->synchronize(theirs);
  peer->destroy_stream(theirs);
  EXPECT_THAT(read(range, 2 * page), AllAre(5));
  device->unmap(range, 2 * page);

  Simulator stranger;
  EXPECT_THROW(device->open_pages_to(stranger), SystemError);
}

TEST_P(Contract, APeerMayCloseBeforeTheWaitRuns) {
  const StreamHandle consumer = make_stream();
  const std::span result{make_memory(MemoryKind::pinned, length), length};
  std::byte* const source = make_memory(MemoryKind::pinned, length);
  std::byte* const on_device = make_memory(MemoryKind::device, length);
  auto peer = open_peer();
  const StreamHandle producer = peer->create_stream();
  const EventHandle filled = peer->create_event();

  Gate held{*device, consumer};
  peer->fill(source, std::byte{4}, length, producer);
  peer->record(filled, producer);
  device->wait_for_peer(consumer, *peer, filled);
  peer->destroy_event(filled);
  peer->destroy_stream(producer);
  peer.reset();
  held.open();

  device->copy(on_device, source, length, consumer);
  device->copy(result.data(), on_device, length, consumer);
  device->synchronize(consumer);
  EXPECT_THAT(result, AllAre(4));
}

TEST_P(Contract, ACopyReachesAPeersPinnedMemory) {
  const auto peer = open_peer();
  const StreamHandle stream = make_stream();
  std::byte* const on_device = make_memory(MemoryKind::device, length);
  const std::span pinned{peer->allocate(MemoryKind::pinned, 2 * length), 2 * length};
  std::ranges::fill(pinned.first(length), std::byte{5});
  device->copy(on_device, pinned.data(), length, stream);
  device->copy(pinned.data() + length, on_device, length, stream);
  device->synchronize(stream);
  EXPECT_THAT(pinned, AllAre(5));
  peer->free(MemoryKind::pinned, pinned.data());
}

}  // namespace
}  // namespace tidemark::test

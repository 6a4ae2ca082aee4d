#include "profiler/recording/reference.hpp"

#include <algorithm>
#include <iterator>

namespace tidemark::test {

using namespace recording;

RandomHeap::RandomHeap(unsigned seed, std::size_t steps, std::uint64_t checkpoint_every)
    : script{{.tick = Time{}, .checkpoint_every = checkpoint_every}}, heap{script.heap()}, random_{seed} {
  for (const char* label : labels) origins_.push_back(script.origin(label, "train.cpp", 1));
  for (std::size_t step = 0; step < steps; ++step) {
    script.wait(Time{pick(1000) == 0 ? 20'000 : pick(8)});
    const std::uint64_t choice = pick(100);
    if (choice < 45) {
      allocate();
    } else if (choice < 80) {
      free();
    } else if (choice < 92) {
      settle();
    } else if (choice < 99) {
      map();
    } else {
      snapshot();
    }
    recount();
    if (pick(checkpoint_every) < 3) script.flush();
  }
  script.end();
}

Allocated RandomHeap::random_block() {
  return {.heap = heap,
          .address = pick(24) * page_bytes,
          .bytes = pick(10) == 0 ? 0 : pick(page_bytes),
          .padding = pick(512),
          .origin = origins_[pick(origins_.size())]};
}

void RandomHeap::allocate() {
  const Allocated block = random_block();
  script.add(block);
  ++counts_[0];
  if (blocks_.contains(block.address) && !blocks_[block.address].pending) ++counts_[2];
  blocks_[block.address] = {.block = block, .born = script.now()};
}

void RandomHeap::free() {
  const Freed freed{.heap = heap, .address = random_block().address, .pending = pick(3) == 0};
  script.add(freed);
  const bool live = blocks_.contains(freed.address) && !blocks_[freed.address].pending;
  ++counts_[live ? 1 : 2];
  if (live && freed.pending) blocks_[freed.address].pending = true;
  if (live && !freed.pending) blocks_.erase(freed.address);
}

void RandomHeap::settle() {
  const std::uint64_t address = random_block().address;
  script.add(Settled{.heap = heap, .address = address});
  if (blocks_.contains(address) && blocks_[address].pending) blocks_.erase(address);
}

void RandomHeap::map() {
  const std::uint64_t first = pick(page_count);
  const std::uint64_t count = pick(std::min<std::uint64_t>(page_count - first, 9) + 1);
  const bool present = pick(3) != 0;
  script.add(Mapped{.heap = heap, .address = first * page_bytes, .bytes = count * page_bytes, .present = present});
  for (std::uint64_t page = first; page < first + count; ++page) pages_[page] = present;
}

void RandomHeap::snapshot() {
  counts_ = {pick(1000), pick(1000), pick(10)};
  script.add(HeapReset{.heap = heap, .allocations = counts_[0], .frees = counts_[1], .unmatched = counts_[2]});
  blocks_.clear();
  pages_.reset();
  map();
  for (std::uint64_t left = pick(20); left != 0; --left) {
    const Held held{.block = random_block(), .born = -Time{pick(100)}, .pending = pick(4) == 0};
    script.add(held);
    blocks_[held.block.address] = held;
  }
}

void RandomHeap::count_in(Moment& moment, const Held& held) const {
  const Allocated& block = held.block;
  const auto label = static_cast<std::size_t>(std::ranges::find(origins_, block.origin) - origins_.begin());
  if (!held.pending) moment.by_label.at(label) += block.bytes;
  std::uint64_t digest = held.pending ? 1 : 2;
  for (const std::uint64_t part :
       {block.address, block.bytes, block.padding, label, static_cast<std::uint64_t>(held.born.count())}) {
    digest = (digest + part) * 1'000'003;
  }
  moment.digest += digest;
}

void RandomHeap::recount() {
  Moment moment{.counts = counts_};
  Ledger& bytes = moment.bytes;
  for (const auto& [address, held] : blocks_) {
    (held.pending ? bytes.pending : bytes.requested) += held.block.bytes;
    (held.pending ? bytes.pending : bytes.padding) += held.block.padding;
    count_in(moment, held);
  }
  const std::size_t taken = bytes.requested + bytes.padding + bytes.pending;
  bytes.reserved = std::max(pages_.count() * page_bytes, taken);
  bytes.cached = bytes.reserved - taken;
  moments_[script.now()] = moment;
}

RandomHeap::Moment RandomHeap::seen_in(const HeapModel& model) const {
  const HeapFigures& figures = model.heaps().front();
  Moment moment{.bytes = figures.bytes, .counts = {figures.allocations, figures.frees, figures.unmatched}};
  model.for_each_block(heap, [&](const Block& held) { count_in(moment, held); });
  return moment;
}

const RandomHeap::Moment& RandomHeap::at(Time time) const { return std::prev(moments_.upper_bound(time))->second; }

std::pair<Time, RandomHeap::Moment> RandomHeap::fullest(Interval interval) const {
  std::pair found{interval.begin, at(interval.begin)};
  for (auto next = moments_.upper_bound(interval.begin); next != moments_.end() && next->first <= interval.end;
       ++next) {
    if (next->second.bytes.requested > found.second.bytes.requested) found = *next;
  }
  return found;
}

}  // namespace tidemark::test

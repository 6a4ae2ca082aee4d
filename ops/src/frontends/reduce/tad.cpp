#include "tidemark/ops/tad.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/context.hpp"
#include "frontends/reduce/tad.hpp"
#include "tensor/bounds.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

const OpName tads_name{"tads"};
const Call tad_stats_call{"ops.tad_stats", CallKind::api};
const Call purge_tads_call{"ops.purge_tads", CallKind::api};

std::vector<std::byte> list_offsets(const Loops<1>& loops, Index count, const DeviceInfo& device) {
  // Strides of 0 let a small tensor have any number of TADs, and the host should not run out on the device's behalf.
  if (std::cmp_greater(count, device.capacity / sizeof(Index))) {
    throw OutOfMemory{fmt::format("the offsets of {} TADs are more than {} can hold", count, device.name)};
  }
  std::vector<std::byte> bytes(static_cast<std::size_t>(count) * sizeof(Index));
  std::byte* next = bytes.data();
  loops.for_each_run([&](const Loops<1>::Offsets& start) {
    for (Index i = 0; i < loops.run(); ++i, next += sizeof(Index)) {
      const Index offset = start[0] + i * loops.step(0);
      std::memcpy(next, &offset, sizeof offset);
    }
  });
  return bytes;
}

}  // namespace

TadSplit split_along(const Op& op, const Layout& layout, const Dims& axes) {
  TadSplit split;
  for (const Index axis : axes) {
    const std::size_t position = op.position_of(axis, layout);
    op.require(!split.along[position], "the axes {} name axis {} twice", axes, position);
    split.along[position] = true;
  }
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    Layout& part = split.along[axis] ? split.tad : split.rest;
    part.extents.push_back(layout.extents[axis]);
    part.strides.push_back(layout.strides[axis]);
  }
  return split;
}

Buffer<Index> cached_offsets(Op& op, const Layout& layout) {
  // The key is the fewest loops, so layouts that have the same offsets share an entry.
  const Loops<1> loops = loops_in_c_order(layout);
  std::array<Index, 2 * max_rank> key{};
  std::ranges::copy(loops.strides[0], std::ranges::copy(loops.extents, key.begin()).out);
  const auto make = [&] { return list_offsets(loops, layout.size(), RuntimeRef{op.stream()}.device().info()); };
  const auto key_bytes = std::as_bytes(std::span{key}.first(2 * loops.extents.size()));
  return op.context().tads().get(ElementType::i64, key_bytes, std::cref(make), op.stream()).as<Index>();
}

Tads tads(const Layout& layout, const Dims& axes, const Stream& stream) {
  Op op{tads_name, stream, {}};
  require_valid(layout);
  const TadSplit split = split_along(op, layout, axes);
  return {split.tad, cached_offsets(op, split.rest)};
}

ConstantStats tad_stats(const RuntimeRef& runtime) {
  const CallScope scope{tad_stats_call};
  return Context::of(runtime)->tads().stats();
}

void purge_tads(const RuntimeRef& runtime) {
  const CallScope scope{purge_tads_call};
  Context::of(runtime)->tads().purge();
}

}  // namespace tidemark::ops

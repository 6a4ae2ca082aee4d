#include "frontends/reduce/folding.hpp"

#include <numeric>

#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

/// Few enough to be made in microseconds, and to stay in a multiprocessor's cache.
constexpr Index most_starts = 4096;

/// The loops from `first` up to `end`.
Layout part_of(const Loops<1>& loops, std::size_t first, std::size_t end) {
  const auto part = [&](const Dims& dims) { return Dims{std::span{dims.begin() + first, dims.begin() + end}}; };
  return {part(loops.extents), part(loops.strides[0])};
}

}  // namespace

Dims every_axis(const Tensor& x) {
  Dims axes = x.extents();
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Layout with_unit_axes(const Layout& results, const TadSplit& split) {
  Layout kept;
  for (std::size_t next = 0; kept.rank() < split.tad.rank() + results.rank();) {
    const bool unit = split.along[kept.rank()];
    kept.extents.push_back(unit ? 1 : results.extents[next]);
    kept.strides.push_back(unit ? 1 : results.strides[next++]);
  }
  return kept;
}

Folding::Folding(Op& op, Fold fold, const Tensor& x, const TadSplit& split, const Layout& results)
    : op_{op}, fold_{fold} {
  if (x.size() == 0) return;
  const Loops<1> loops = loops_along(memory_order(results), split.rest);
  const std::size_t run = loops.extents.size() - 1;
  std::size_t first_listed = run;
  while (first_listed > 0 && part_of(loops, first_listed - 1, run).size() <= most_starts) --first_listed;
  const Layout listed = part_of(loops, first_listed, run);
  starts_.emplace(cached_offsets(op, listed).read(op.stream()));
  runs_ = {
      .first = op.read(x).with_layout(split.tad),
      .run_length = loops.run(),
      .run_stride = loops.step(0),
      .starts = starts_->data(),
      .start_count = listed.size(),
      .start_divisor = std::accumulate(listed.strides.begin(), listed.strides.end(), Index{0}, std::gcd<Index, Index>),
      .repeats = part_of(loops, 0, first_listed)};
}

void Folding::run(void* results, void* values) const {
  if (starts_) op_.provider().reducer().reduce(fold_, runs_, results, values);
}

}  // namespace tidemark::ops

#include "ops/support/fixture.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

/// In the gaps: exact in every type, and too large to go unnoticed in a result.
constexpr double filler = 96;

/// A view with those extents into a buffer that holds its own indices.
Tensor index_view(const RuntimeRef& runtime, const Dims& extents, Arrangement arrangement) {
  const bool padded = arrangement == Arrangement::block || arrangement == Arrangement::gaps;
  const auto step = [&](std::size_t axis) {
    return arrangement == Arrangement::gaps && axis + 1 == extents.size() ? 2 : 1;
  };
  Dims outer = extents;
  for (std::size_t axis = 0; padded && axis < outer.size(); ++axis) outer[axis] = outer[axis] * step(axis) + 1;

  std::vector<Index> indices(static_cast<std::size_t>(ops::Layout::dense(outer).size()));
  std::iota(indices.begin(), indices.end(), 0);
  const auto order = arrangement == Arrangement::fortran ? ops::Order::fortran : ops::Order::c;
  Tensor view = ops::from_values(runtime, indices, outer).with_layout(ops::Layout::dense(outer, order));
  for (std::size_t axis = 0; axis < outer.size(); ++axis) {
    if (padded) view = view.slice(static_cast<Index>(axis), 1, outer[axis], step(axis));
    if (arrangement == Arrangement::reversed) view = view.flip(static_cast<Index>(axis));
  }
  return view;
}

Tensor whole_buffer(const Tensor& tensor) { return tensor.buffer() ? Tensor{*tensor.buffer()} : Tensor{}; }

Tensor arrange(const RuntimeRef& runtime, const Values& values, ElementType type, Arrangement arrangement) {
  const Tensor view = index_view(runtime, values.extents, arrangement);
  const std::vector<std::size_t> places = ops::to_vector<std::size_t>(view);
  std::vector<double> memory(static_cast<std::size_t>(whole_buffer(view).size()), filler);
  for (std::size_t i = 0; i < places.size(); ++i) memory[places[i]] = values.data.at(i);
  return ops::from_values(runtime, memory, {std::ssize(memory)}, type).with_layout(view.layout(), view.offset());
}

bool gaps_are_kept(const RuntimeRef& runtime, const Tensor& tensor, Arrangement arrangement) {
  std::vector<double> memory = ops::to_vector<double>(whole_buffer(tensor));
  const double kept = tensor.type() == ElementType::boolean ? 1 : filler;
  for (const std::size_t place : ops::to_vector<std::size_t>(index_view(runtime, tensor.extents(), arrangement))) {
    memory[place] = kept;
  }
  return std::ranges::count(memory, kept) == std::ssize(memory);
}

}  // namespace

void OpTest::SetUp() {
  if (on_gpu()) TIDEMARK_NEED_GPU();
  runtime_ = std::make_unique<Runtime>(RuntimeOptions{.device = GetParam()});
  streams_.push_back(runtime_->make_stream("compute"));
}

Tensor OpTest::make(const Values& values, ElementType type, Arrangement arrangement) {
  return arrange(runtime(), values, type, arrangement);
}

std::uint64_t OpTest::copies_in(const std::function<void()>& work) {
  const std::uint64_t before = ops::stats(runtime()).copies;
  work();
  return ops::stats(runtime()).copies - before;
}

void OpTest::expect_agreement(std::span<const ElementType> types, const std::vector<Values>& inputs,
                              const Program& program, double slack) {
  // The same one, where the test is on the host device, so that a runtime is not opened for every call.
  if (streams_.size() == 1) streams_.push_back(on_gpu() ? Runtime{{.device = "host"}}.make_stream() : stream());
  const Stream& reference = streams_.back();

  for (const ElementType type : types) {
    Tensors rounded;
    for (const Values& input : inputs) {
      const Values as_type = values_of(ops::from_values(reference, input.data, input.extents, type));
      rounded.push_back(ops::from_values(reference, as_type.data, input.extents));
    }
    const Tensors expected = program(rounded, reference);

    const std::size_t rounds = arrangements.size() + (inputs.size() > 1 ? 2 : 0);
    for (std::size_t round = 0; round < rounds; ++round) {
      SCOPED_TRACE(fmt::format("{}, round {} of the arrangements", to_string(type), round));
      const auto arrangement = [&](std::size_t input) {
        return arrangements[(round + (round < arrangements.size() ? 0 : input)) % arrangements.size()];
      };
      Tensors given;
      for (std::size_t i = 0; i < inputs.size(); ++i) given.push_back(make(inputs[i], type, arrangement(i)));
      const Tensors actual = program(given, stream());
      ASSERT_EQ(actual.size(), expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        ASSERT_TRUE(near(actual[i], values_of(expected[i]), slack)) << "result " << i;
      }
      for (std::size_t i = 0; i < given.size(); ++i) {
        ASSERT_TRUE(gaps_are_kept(runtime(), given[i], arrangement(i))) << "input " << i;
      }
    }
  }
}

}  // namespace tidemark::test

// A convolution whose windows do not overlap is a product of the filters and the patches of x that the windows cover.
// For a 1 × 1 filter with a stride of 1, x already is the matrix of patches. Otherwise they are copied out of x, or
// back into it.

#include "backends/cuda/convolution/gemm.hpp"

#include <array>
#include <optional>

#include "backends/cuda/convolution/matmul.hpp"
#include "backends/cuda/vendor.hpp"

namespace tidemark::ops::convolution {
namespace {

/// The most parts that a filter's gradient is summed in, where the channels are last.
constexpr Index most_gradient_parts = 128;

/// The patches within x, if none overlaps another or the padding. The axes are [N, P, Q, R, S, C] if the channels are
/// last, and otherwise [N, C, R, S, P, Q].
std::optional<Layout> patches_of(const Problem& problem) {
  const Layout x = problem.layout(problem.x);
  Layout places;
  Layout window;
  const auto add_axis = [](Layout& to, Index extent, Index stride) {
    to.extents.push_back(extent);
    to.strides.push_back(stride);
  };
  if (!problem.channels_last()) add_axis(window, x.extents[1], x.strides[1]);
  for (std::size_t axis = 2; axis < x.rank(); ++axis) {
    const Index size = problem.w[axis];
    const Index stride = problem.how.stride[axis - 2];
    const bool is_plain = size == 1 || (problem.how.dilation[axis - 2] == 1 && !problem.how.flipped);
    if (!is_plain || size > stride || problem.how.padding[axis - 2] != 0) return std::nullopt;
    add_axis(window, size, x.strides[axis]);
    add_axis(places, problem.y[axis], stride * x.strides[axis]);
  }
  if (problem.channels_last()) add_axis(window, x.extents[1], x.strides[1]);

  Layout patches{{x.extents[0]}, {x.strides[0]}};
  for (const Layout& part : problem.channels_last() ? std::array{places, window} : std::array{window, places}) {
    for (std::size_t axis = 0; axis < part.rank(); ++axis) add_axis(patches, part.extents[axis], part.strides[axis]);
  }
  return patches;
}

/// A product, and which operands are its factors and its result.
struct Product {
  Matmul matmul;
  void* Operands::* a;
  void* Operands::* b;
  void* Operands::* d;
};

/// The products that solve the problem, once x is its patches. One that gives a batch of filters leaves them to be
/// summed.
std::vector<Product> products_for(const Problem& problem, dnn::Channels patches) {
  constexpr auto x = &Operands::x;
  constexpr auto w = &Operands::w;
  constexpr auto y = &Operands::y;
  const Index images = problem.y[0];
  const Index filters = problem.w[0];
  const Index depth = Layout::dense(problem.w).size() / filters;
  const Index pixels = Layout::dense(problem.y).size() / (images * filters);
  const auto matmul = [&](Index batch, Index m, Index n, Index k, Matmul::Factor a, Matmul::Factor b) {
    const bool in_parts = problem.direction == Direction::backward_filter && batch > 1;
    return Matmul{problem.type, in_parts ? ElementType::f32 : problem.type, m, n, k, batch, a, b, problem.epilogue,
                  problem.tf32};
  };
  constexpr Matmul::Factor transposed{.transposed = true};

  if (!problem.channels_last()) {
    // cuBLASLt's bias would go along the pixels.
    if (problem.epilogue) return {};
    const bool in_rows = patches == dnn::Channels::last;
    if (problem.direction == Direction::forward)
      return {{matmul(images, filters, pixels, depth, {.shared = true}, {in_rows}), w, x, y}};
    if (problem.direction == Direction::backward_filter)
      return {{matmul(images, filters, depth, pixels, {}, {!in_rows}), y, x, w}};
    if (in_rows) return {{matmul(images, pixels, depth, filters, transposed, {.shared = true}), y, w, x}};
    return {{matmul(images, depth, pixels, filters, {.transposed = true, .shared = true}, {}), w, y, x}};
  }

  const Index rows = images * pixels;
  if (problem.direction == Direction::forward) return {{matmul(1, rows, filters, depth, {}, transposed), x, w, y}};
  if (problem.direction == Direction::backward_data) return {{matmul(1, rows, depth, filters, {}, {}), y, w, x}};
  // A small gradient that sums many rows fills the GPU only in parts, and cuBLASLt seldom makes enough of those.
  std::vector<Product> products{{matmul(1, filters, depth, rows, transposed, {}), y, x, w}};
  for (Index parts = 8; parts <= most_gradient_parts; parts *= 4) {
    const bool is_worthwhile = parts * filters * depth <= rows * (filters + depth) / 2;
    if (rows % parts == 0 && is_worthwhile)
      products.push_back({matmul(parts, filters, depth, rows / parts, transposed, {}), y, x, w});
  }
  return products;
}

/// Makes an algorithm for x's patches into one for x.
void add_patches(Algorithm& algorithm, const Problem& problem, const Layout& patches) {
  const Layout dense = Layout::dense(patches.extents);
  const Layout whole = problem.layout(problem.x);
  ScratchLayout scratch;
  const ScratchLayout::Part copy = scratch.add(problem.bytes(patches.extents));
  algorithm.scratch_bytes += scratch.bytes();
  algorithm.run = [=, run = algorithm.run, type = problem.type, makes_x = problem.direction == Direction::backward_data,
                   rest = scratch.rest()](const Operands& given) {
    Operands staged = given;
    staged.x = copy.in(given);
    staged.scratch = rest.in(given);
    if (!makes_x) given.copier->copy({given.x, type, patches}, {staged.x, type, dense});
    run(staged);
    if (!makes_x) return;
    if (patches.size() < whole.size()) given.copier->fill({given.x, type, whole}, {});
    given.copier->copy({staged.x, type, dense}, {given.x, type, patches});
  };
}

Algorithm as_algorithm(const Product& product, const MatmulPlan& plan) {
  const Matmul& matmul = product.matmul;
  if (product.d != &Operands::w || matmul.batch == 1) {
    return {plan.name, plan.scratch_bytes, [product, run = plan.run](const Operands& operands) {
              run(operands.*product.a, operands.*product.b, operands.*product.d, operands);
            }};
  }

  const PartialSums sums{matmul.type, matmul.m * matmul.n, matmul.batch};
  ScratchLayout scratch;
  const ScratchLayout::Part parts = scratch.add(sums.bytes());
  return {plan.name, scratch.bytes() + plan.scratch_bytes,
          [=, rest = scratch.rest(), run = plan.run](const Operands& given) {
            Operands inner = given;
            inner.scratch = rest.in(given);
            run(given.*product.a, given.*product.b, parts.in(given), inner);
            vendor_call<"kernel.sum_parts">([&] { return start_kernel(sums, parts.in(given), given.w, given.stream); });
          }};
}

}  // namespace

Algorithms product_algorithms(const Problem& problem, dnn::Channels patches, const Libraries& libraries,
                              std::size_t breadth) {
  Algorithms found;
  for (const Product& product : products_for(problem, patches)) {
    for (const MatmulPlan& plan : plans_for(product.matmul, libraries.cublas, problem.scratch_limit, breadth)) {
      found.push_back(as_algorithm(product, plan));
      found.back().may_hide_nan = problem.epilogue && problem.epilogue->is_relu();
    }
  }
  return found;
}

Algorithms gemm_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  if (problem.how.groups != 1 || problem.type == ElementType::f64) return {};
  const std::optional<Layout> patches = patches_of(problem);
  if (!patches) return {};

  Algorithms found = product_algorithms(problem, problem.channels, libraries, breadth);
  if (!patches->is_dense() || patches->size() != Layout::dense(problem.x).size()) {
    for (Algorithm& each : found) add_patches(each, problem, *patches);
  }
  return found;
}

}  // namespace tidemark::ops::convolution

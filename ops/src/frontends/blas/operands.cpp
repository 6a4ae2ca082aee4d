#include "frontends/blas/operands.hpp"

#include <cstdlib>

#include "tidemark/invariant.hpp"

#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

/// The leading dimension, if the matrix is dense along the axis `inner`, and those runs follow each other along
/// `outer`.
std::optional<Index> leading_dimension(const Layout& layout, std::size_t inner, std::size_t outer) {
  const Index run = layout.extents[inner];
  const Index leading = layout.extents[outer] == 1 ? run : layout.strides[outer];
  if ((run != 1 && layout.strides[inner] != 1) || leading < run) return std::nullopt;
  return leading;
}

std::optional<Blas::Matrix> try_matrix(void* data, const Layout& layout) {
  const std::size_t last = layout.rank() - 1;
  if (const auto leading = leading_dimension(layout, last - 1, last)) return Blas::Matrix{data, *leading, false};
  if (const auto leading = leading_dimension(layout, last, last - 1)) return Blas::Matrix{data, *leading, true};
  return std::nullopt;
}

bool runs_backwards(const Layout& layout) { return layout.lowest() < 0; }

}  // namespace

std::optional<Index> step_along(const Layout& order, const Layout& layout) {
  const Loops<2> loops = loops_in_memory_order(order, layout);
  return loops.extents.size() == 1 ? std::optional{loops.step(1)} : std::nullopt;
}

Blas::Vector open_vector(Op& op, const Operand& operand, const Layout& order, ElementType type, Steps steps) {
  const Layout layout = op.layout_for(operand);
  const std::optional<Index> step = step_along(order, layout);
  if (!step || type != operand.tensor->type() || (*step == 0 && steps != Steps::any) ||
      (*step < 0 && steps == Steps::positive)) {
    return {open_as(op, operand, order, type).data, 1};
  }
  return {open_as(op, operand, layout, type).with_layout({}, layout.lowest()).data, *step};
}

Blas::Vector open_unordered(Op& op, const Operand& operand, ElementType type) {
  const Layout& layout = operand.tensor->layout();
  if (layout.is_dense()) return {open_as(op, operand, layout, type).data, 1};
  const Blas::Vector vector = open_vector(op, operand, Layout::dense_like(layout), type, Steps::not_zero);
  return {vector.data, std::abs(vector.step)};
}

void scale(Op& op, double alpha, const Operand& operand) {
  const ElementType type = working_type(op, Blas::Routine::scal, operand.tensor->type());
  op.provider().blas().scal(type, operand.tensor->size(), alpha, open_unordered(op, operand, type));
}

View open_matrices(Op& op, const Operand& operand, ElementType type) {
  const Layout layout = op.layout_for(operand);
  const bool fits = type == operand.tensor->type() && !runs_backwards(layout) && try_matrix(nullptr, as_rows(layout));
  return open_as(op, operand, fits ? layout : Layout::dense(layout.extents), type);
}

Layout as_rows(const Layout& layout) {
  return layout.rank() == 1 ? Layout{{1, layout.extents[0]}, {0, layout.strides[0]}} : layout;
}

Layout as_columns(const Layout& layout) {
  return layout.rank() == 1 ? Layout{{layout.extents[0], 1}, {layout.strides[0], 0}} : layout;
}

Blas::Matrix as_matrix(const View& view) {
  if (const std::optional<Blas::Matrix> matrix = try_matrix(view.data, view.layout)) return *matrix;
  broken_invariant("a matrix is opened in a layout that BLAS takes", std::source_location::current());
}

}  // namespace tidemark::ops

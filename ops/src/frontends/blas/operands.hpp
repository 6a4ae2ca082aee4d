#pragma once

#include <cstdint>
#include <optional>

#include "backends/interface/blas.hpp"
#include "core/op.hpp"

// Tensors as the vectors and matrices that BLAS takes. What a tensor cannot be as it lies, a counted copy is.
// No tensor here is empty, and whatever takes an Op may open it.
namespace tidemark::ops {

/// The type in which the provider's routine takes such data.
inline ElementType working_type(Op& op, Blas::Routine routine, ElementType type) {
  return is_16_bit(type) && !op.provider().blas().takes_16_bits(routine) ? ElementType::f32 : type;
}

/// Op::read or Op::write, as its role says.
inline View open_as(Op& op, const Operand& operand, const Layout& layout, ElementType type) {
  const Tensor& tensor = *operand.tensor;
  return operand.role == Operand::Role::in ? op.read(tensor, layout, type) : op.write(tensor, layout, type);
}

/// The step that visits `layout`'s elements in the order in which the dense layout `order` holds them, if one does.
std::optional<Index> step_along(const Layout& order, const Layout& layout);

/// Which steps a routine takes.
enum class Steps : std::uint8_t { any, not_zero, positive };

/// The elements in that order.
Blas::Vector open_vector(Op& op, const Operand& operand, const Layout& order, ElementType type, Steps steps);
/// The elements in any order, with a positive step.
Blas::Vector open_unordered(Op& op, const Operand& operand, ElementType type);

/// Multiplies an `inout` operand by alpha.
void scale(Op& op, double alpha, const Operand& operand);

/// A batch of matrices, a matrix or a vector, in a layout that `as_matrix` takes.
View open_matrices(Op& op, const Operand& operand, ElementType type);
/// A vector as a matrix of one row or one column. Anything else stays as it is.
Layout as_rows(const Layout& layout);
Layout as_columns(const Layout& layout);
/// The last two axes.
Blas::Matrix as_matrix(const View& view);

/// The same memory, seen as the transpose.
inline Blas::Matrix transposed(Blas::Matrix matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

}  // namespace tidemark::ops

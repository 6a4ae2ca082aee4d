// What an op refuses, and in which words.

#include <algorithm>
#include <ranges>

#include "core/op.hpp"
#include "tensor/imported_memory.hpp"
#include "tensor/overlap.hpp"

namespace tidemark::ops {
namespace {

/// Passes on a layout's own complaint under the op's name.
template <class Work>
auto explained(const Op& op, Work work) {
  try {
    return work();
  } catch (const InvalidInput& error) {
    op.refuse("{}", error.what());
  }
}

}  // namespace

std::string Op::signature() const {
  const auto describe = [](const Operand& operand) {
    return fmt::format("{}: {}", operand.name, to_string(*operand.tensor));
  };
  return fmt::format("{}({})", name_.label.text(), fmt::join(operands() | std::views::transform(describe), ", "));
}

void Op::refuse_with(fmt::string_view why, fmt::format_args arguments) const {
  throw InvalidInput{signature() + ": " + fmt::vformat(why, arguments)};
}

void Op::require_no_capture() const {
  require(!tidemark::detail::is_capturing(stream_.stream),
          "it cannot be captured in a graph, as it waits for a result on the host");
}

ElementType Op::common_type(std::span<const ElementType> offered) const {
  const ElementType type = operands_[0].tensor->type();
  for (const Operand& operand : operands()) require(operand.tensor->type() == type, "the types must be the same");
  if (std::ranges::find(offered, type) == offered.end()) [[unlikely]] {
    const auto name = [](ElementType each) { return to_string(each); };
    refuse("the type must be one of {}", fmt::join(offered | std::views::transform(name), ", "));
  }
  return type;
}

std::size_t Op::position_of(Index axis, const Layout& layout) const {
  return explained(*this, [&] { return layout.position_of(axis); });
}

Layout Op::dense(const Dims& extents, Order order) const {
  return explained(*this, [&] { return Layout::dense(extents, order); });
}

Layout Op::broadcast(const Layout& layout, const Dims& extents) const {
  if (const std::optional<Layout> repeated = layout.broadcast_to(extents)) return *repeated;
  refuse("{} cannot be broadcast to {}", layout.extents, extents);
}

void Op::check_imported(const Operand& operand) const {
  const detail::ImportedMemory* const imported = detail::ImportedMemory::of(*operand.tensor);
  if (imported == nullptr) return;
  if (const auto why = imported->why_unusable(stream_.stream, operand.role != Operand::Role::in)) {
    refuse("{} {}", operand.name, *why);
  }
}

void Op::check_outputs() const {
  for (const Operand& output : operands()) {
    if (output.role == Operand::Role::in) continue;
    const Tensor& tensor = *output.tensor;
    require(tensor.is_dense() || tensor.layout().is_unique(),
            "{} cannot be written, as its strides {} may reach an element twice", output.name, tensor.strides());
    for (const Operand& earlier : std::span{operands_.data(), &output}) {
      if (earlier.role == Operand::Role::in || !may_overlap(*earlier.tensor, tensor)) continue;
      require(name_.in_place == InPlace::allowed && same_elements(*earlier.tensor, tensor),
              "{} and {} are both written, and may overlap", earlier.name, output.name);
    }
  }
}

}  // namespace tidemark::ops

// An op's life: what it opens, the views that it hands out, and how it ends.

#include "core/op.hpp"

#include <algorithm>

#include "tidemark/checks.hpp"
#include "tidemark/invariant.hpp"

#include "backends/interface/copier.hpp"
#include "core/context.hpp"
#include "tensor/host_copy.hpp"
#include "tensor/overlap.hpp"

namespace tidemark::ops {
namespace {

using Role = Operand::Role;
using tidemark::detail::Intent;

const OpName gather_name{"check_finite"};

std::size_t bytes_of(Index elements, ElementType type) {
  return static_cast<std::size_t>(elements) * element_size(type);
}

void* first_element(std::byte* origin, const Tensor& tensor) {
  if (tensor.offset() == 0 || tensor.size() == 0) return origin;
  return origin + tensor.offset() * static_cast<Index>(element_size(tensor.type()));
}

/// A tensor's buffer may be a view, but the runtime fetches after all if an overwrite is not of the whole array.
Intent intent_for(const Operand& operand, const AnyBuffer& buffer) {
  if (operand.role == Role::in) return Intent::read;
  const bool covers = operand.role == Role::out && std::cmp_equal(operand.tensor->size(), buffer.size());
  return covers ? Intent::overwrite : Intent::write;
}

/// For a copy of a tensor that has elements. Those that it repeats are still held once.
Layout without_gaps(const Layout& layout) {
  Layout distinct = layout;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) distinct.extents[axis] = 1;
  }
  if (distinct.size() >= layout.span()) return layout;
  return Layout::dense_like(distinct).broadcast_to(layout.extents).value_or(layout);
}

/// It is gathered first, so that gaps are not looked at and the user's buffer is not seen to bounce.
void require_finite(const OpName& op, const char* name, const Tensor& tensor, On stream, auto gather) {
  if (std::ranges::find(floating_types, tensor.type()) == floating_types.end()) return;
  const AnyBuffer copy =
      RuntimeRef{stream.stream}.buffer(tensor.type(), static_cast<std::size_t>(tensor.size()),
                                       {.label = name, .in_workspace = false, .where = stream.where});
  gather(tensor, Tensor{copy, tensor.extents()});
  tidemark::check_finite(copy, op.label.text());
}

/// For an op that has failed. If the cause is an earlier kernel's fault, a library's status does not say so, but the
/// device sends a diagnostic as soon as one of its own calls meets that.
[[gnu::cold]] void look_for_fault(const Stream& stream) noexcept {
  try {
    RuntimeRef{stream}.device().free_bytes();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the op's own error is on its way to the caller
  }
}

}  // namespace

Op::Op(const OpName& name, On stream, std::initializer_list<Operand> operands)
    : scope_{name.call}, name_{name}, stream_{stream}, operand_count_{operands.size()} {
  invariant(operands.size() <= max_operands, "an op has room for its operands");
  std::ranges::copy(operands, operands_.begin());
  scope_.describe([&](CallLine& line) {
    line.device(RuntimeRef{stream.stream}.device().info().name).argument("stream", stream.stream.name());
    for (const Operand& operand : operands) line.argument(operand.name, to_string(*operand.tensor));
  });
}

Op::~Op() {
  if (queue_lock_) [[unlikely]] {
    look_for_fault(stream_.stream);
  }
  close();
  if (stopwatch_.is_running()) [[unlikely]] {
    report();
  }
}

void Op::report() const noexcept {
  stopwatch_.report(
      {.kind = events::Activity::Kind::op,
       .name = name_.label,
       .device = tidemark::detail::device_name(stream_.stream),
       .origin = {.stream = stream_.stream.name(), .where = stream_.where, .provenance = current_provenance()}});
}

void Op::claim_launches() noexcept { launching_.emplace(name_.label, stream_.stream.name(), stream_.where); }

StreamQueue& Op::begin() {
  StreamQueue& queue = StreamQueue::of(stream_.stream);
  checks_ = tidemark::detail::check_settings(stream_.stream);
  check_outputs();
  // Before its operands are fetched, as those copies are its cost too.
  if (tracing_kernels()) [[unlikely]] {
    claim_launches();
  }
  open_operands();
  const bool is_captured = access_ && access_->is_captured();
  queue_lock_.emplace(queue, name_, stream_, is_captured);
  // A captured op does not run now, so it has no time to measure and no values to check.
  if (is_captured) [[unlikely]] {
    checks_.finite = false;
  } else if (queue.should_time(name_)) [[unlikely]] {
    queue.set_measurement(measurement_.emplace(queue.context().timer(), name_, queue.handle()));
  }
  return queue;
}

void Op::check_locality(std::size_t operand) const {
  const View view = view_of(operand);
  tidemark::detail::require_locality(view.with_layout({}, view.layout.lowest()).data,
                                     bytes_of(view.layout.span(), view.type), stream_.stream, stream_.where);
}

void Op::open_operands() {
  // The caller's own pointers come first, so that no buffer is opened for an op that cannot run.
  std::array<std::uint8_t, max_operands> owners{};
  std::size_t count = 0;
  for (std::size_t i = 0; i < operand_count_; ++i) {
    const Operand& operand = operands_[i];
    const std::optional<AnyBuffer>& buffer = operand.tensor->buffer();
    origins_[i] = static_cast<std::byte*>(operand.tensor->wrapped());
    if (operand.tensor->size() == 0) continue;
    if (buffer) {
      parts_[count] = {&*buffer, intent_for(operand, *buffer), operand.role != Role::out};
      owners[count++] = static_cast<std::uint8_t>(i);
    } else {
      check_imported(operand);
      if (checks_.locality != LocalityMode::off) check_locality(i);
    }
  }

  access_.emplace(std::span{parts_}.first(count), stream_.stream, stream_.where);
  for (std::size_t part = 0; part < count; ++part) {
    origins_[owners[part]] = parts_[part].data;
    if (checks_.locality >= LocalityMode::count) check_locality(owners[part]);
  }
}

std::size_t Op::find(const Tensor& tensor, bool written) const {
  const auto found = std::ranges::find_if(operands(), [&](const Operand& operand) {
    return operand.tensor == &tensor && (operand.role != Role::in) == written;
  });
  invariant(found != operands().end(), "an op uses its operands as it declared them");
  return static_cast<std::size_t>(found - operands().begin());
}

View Op::view_of(std::size_t operand) const {
  const Tensor& tensor = *operands_[operand].tensor;
  return {first_element(origins_[operand], tensor), tensor.type(), tensor.layout()};
}

void* Op::address(const Operand& operand) {
  open();
  const bool written = operand.role != Role::in;
  if (!written && overlaps_an_output(*operand.tensor)) return nullptr;
  return first_element(origins_[find(*operand.tensor, written)], *operand.tensor);
}

bool Op::overlaps_an_output(const Tensor& input) const {
  return std::ranges::any_of(operands(), [&](const Operand& operand) {
    return operand.role != Role::in && may_overlap(input, *operand.tensor) &&
           (name_.in_place == InPlace::copied || !same_elements(input, *operand.tensor));
  });
}

Layout Op::layout_for(const Operand& operand) const {
  const Tensor& tensor = *operand.tensor;
  return operand.role == Role::in && overlaps_an_output(tensor) ? without_gaps(tensor.layout()) : tensor.layout();
}

View Op::read(const Tensor& tensor) {
  if (overlaps_an_output(tensor)) [[unlikely]] {
    return read(tensor, without_gaps(tensor.layout()), tensor.type());
  }
  open();
  return view_of(find(tensor, false));
}

View Op::read(const Tensor& tensor, const Layout& layout, ElementType type) {
  open();
  View view = view_of(find(tensor, false));
  if (type != view.type || layout != view.layout || overlaps_an_output(tensor)) [[unlikely]] {
    const View original = std::exchange(view, staging(layout, type));
    copy(original, view);
  }
  // Equal layouts may still differ in the strides that reach nothing, and a library may look at those.
  view.layout.strides = layout.strides;
  return view;
}

View Op::write(const Tensor& tensor, const Layout& layout, ElementType type) {
  open();
  const std::size_t operand = find(tensor, true);
  View view = view_of(operand);
  if (type != view.type || layout != view.layout) [[unlikely]] {
    const StagingCopy& made = staging_copies_.emplace_front(StagingCopy{staging(layout, type), view});
    if (operands_[operand].role == Role::inout) copy(made.original, made.copy);
    view = made.copy;
  }
  view.layout.strides = layout.strides;
  return view;
}

View Op::staging(const Layout& layout, ElementType type) {
  const View view = temporary(type, layout);
  count_copy(view);
  return view;
}

Result Op::result(ElementType type, const Layout& layout) {
  const auto [buffer, data] = open().open_new(type, static_cast<std::size_t>(layout.size()), name_.label);
  Result result{{data, type, layout}, Tensor{buffer, 0, layout}};
  if (checks_.finite) results_.push_front(result.tensor);
  return result;
}

View Op::temporary(ElementType type, const Layout& layout) {
  return View{open().scratch(bytes_of(layout.span(), type)), type}.with_layout(layout, -layout.lowest());
}

void Op::copy(const View& from, const View& to) {
  if (to.layout.size() != 0) provider().copier().copy(from, to);
}

void Op::fill(const View& to, double value) {
  alignas(double) Copier::Bits bits{};
  detail::host_copy({&value, ElementType::f64}, {bits.data(), to.type});
  if (to.layout.size() != 0) provider().copier().fill(to, bits);
}

void Op::count_copy(const View& made) {
  if (made.layout.size() != 0) open().count_copy(bytes_of(made.layout.size(), made.type));
}

void Op::finish() {
  for (const StagingCopy& made : staging_copies_) copy(made.copy, made.original);
  if (measurement_) [[unlikely]] {
    measurement_->stop();
  }
  close();
  if (checks_.finite) [[unlikely]] {
    check_finite();
  }
}

void Op::close() noexcept {
  measurement_.reset();
  queue_lock_.reset();
  access_.reset();
}

void Op::check_finite() {
  const auto gather = [&](const Tensor& from, const Tensor& to) {
    Op op{gather_name, stream_, {in("from", from), out("to", to)}};
    op.copy(op.read(from), op.write(to));
  };
  for (const Operand& operand : operands()) {
    if (operand.role != Role::in) require_finite(name_, operand.name, *operand.tensor, stream_, gather);
  }
  for (const Tensor& result : results_) require_finite(name_, "result", result, stream_, gather);
}

}  // namespace tidemark::ops

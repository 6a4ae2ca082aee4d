#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/call.hpp"
#include "tidemark/events.hpp"
#include "tidemark/extension.hpp"
#include "tidemark/kernels.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

#include "backends/interface/provider.hpp"
#include "core/device_timer.hpp"
#include "core/op_name.hpp"
#include "core/stream_queue.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// One of the caller's tensors, with the name that error messages give it.
struct Operand {
  enum class Role : std::uint8_t { in, out, inout };

  const char* name;
  const Tensor* tensor;
  Role role;
};

inline Operand in(const char* name, const Tensor& tensor) { return {name, &tensor, Operand::Role::in}; }
/// An output of which the op sets every element, and reads none.
inline Operand out(const char* name, const Tensor& tensor) { return {name, &tensor, Operand::Role::out}; }
inline Operand inout(const char* name, const Tensor& tensor) { return {name, &tensor, Operand::Role::inout}; }

/// A tensor that an op has created, and the view through which the op fills it.
struct Result : View {
  Tensor tensor;
};

inline constexpr std::array floating_types{ElementType::f64, ElementType::f32, ElementType::f16, ElementType::bf16};

/// The path that every op takes, for access, checks and timing:
///
///     Op op{softmax_name, stream, {in("x", x)}};               // the host's timing, NVTX and the call log
///     op.common_type(floating_types);                          // first whatever can be refused
///     const Result y = op.result(x.type(), x.extents());
///     op.provider().dnn().softmax(op.read(x, Order::c), y);    // a counted copy of x, unless it is dense
///     op.finish();
///     return y.tensor;
///
/// The op opens at the first call that needs memory or the provider. From then on it holds its operands' buffers and
/// the stream's lock, so it must not call another op. An op that never opens needs no `finish`.
class Op {
 public:
  static constexpr std::size_t max_operands = 6;

  /// The tensors must outlive the Op, which identifies them by address.
  Op(const OpName& name, On stream, std::initializer_list<Operand> operands);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  ~Op();

  /// Throws InvalidInput: "gemm(a: f32[2, 3], b: f32[4, 5]): " and the reason.
  template <class... Arguments>
  [[noreturn]] void refuse(fmt::format_string<Arguments...> why, Arguments&&... arguments) const {
    refuse_with(text_of(why), fmt::make_format_args(arguments...));
  }
  template <class... Arguments>
  void require(bool holds, fmt::format_string<Arguments...> why, Arguments&&... arguments) const {
    if (!holds) [[unlikely]] {
      refuse_with(text_of(why), fmt::make_format_args(arguments...));
    }
  }
  /// For an op that will wait for the stream. Throws InvalidInput if the stream is being captured.
  void require_no_capture() const;
  /// "gemm(a: f32[2, 3], b: f32[4, 5])"
  std::string signature() const;

  // Each of these throws InvalidInput if there is no valid answer.

  /// The type that all operands have, which is one of `offered`.
  ElementType common_type(std::span<const ElementType> offered) const;
  std::size_t position_of(Index axis, const Layout& layout) const;
  Layout dense(const Dims& extents, Order order = Order::c) const;
  Layout broadcast(const Layout& layout, const Dims& extents) const;

  /// The layout in which the op sees an operand. That is the operand's own, unless it is an input that overlaps an
  /// output. Such an input is copied, to a layout with no gaps.
  Layout layout_for(const Operand& operand) const;

  /// A view of an `in` operand, in the layout that `layout_for` gives.
  View read(const Tensor& tensor);
  View read(const Tensor& tensor, Order order) { return read(tensor, dense(tensor.extents(), order), tensor.type()); }
  /// A view in the given layout and type, with the tensor's extents. If the tensor has another layout or type, the view
  /// is of a staging copy, which is counted in the metrics.
  View read(const Tensor& tensor, const Layout& layout, ElementType type);

  /// As `read`, for an `out` or `inout` operand. `finish` copies a staging copy back to the tensor.
  View write(const Tensor& tensor) { return write(tensor, tensor.layout(), tensor.type()); }
  View write(const Tensor& tensor, Order order) { return write(tensor, dense(tensor.extents(), order), tensor.type()); }
  View write(const Tensor& tensor, const Layout& layout, ElementType type);

  /// The address of an operand's element (0, 0, …) if the op may use the operand in place, and otherwise null. For the
  /// smallest ops, where building a View would be a noticeable cost.
  void* address(const Operand& operand);

  /// A new tensor, of which the op sets every element. The layout is packed.
  Result result(ElementType type, const Layout& layout);
  Result result(ElementType type, const Dims& extents) { return result(type, dense(extents)); }
  /// Memory for this op's work alone.
  View temporary(ElementType type, const Layout& layout);

  /// As the Copier's functions, but these accept empty views too.
  void copy(const View& from, const View& to);
  void fill(const View& to, double value);
  /// Counts a copy that was needed only to change a layout or a type.
  void count_copy(const View& made);

  Provider& provider() { return open().provider(); }
  /// These two do not open the op.
  Context& context() { return StreamQueue::of(stream_.stream).context(); }
  const Stream& stream() const { return stream_.stream; }

  /// Call it when the work is queued. It closes the op, and then checks for NaN and Inf if that is switched on
  /// and the op was not captured.
  void finish();

 private:
  using JointAccess = tidemark::detail::JointAccess;

  struct StagingCopy {
    View copy;
    View original;
  };

  static fmt::string_view text_of(const auto& format) {
#if FMT_VERSION >= 100000
    return format.get();
#else
    return format;  // Debian 12 has fmt 9
#endif
  }
  [[noreturn, gnu::cold]] void refuse_with(fmt::string_view why, fmt::format_args arguments) const;
  std::span<const Operand> operands() const { return {operands_.data(), operand_count_}; }
  std::size_t find(const Tensor& tensor, bool written) const;
  View view_of(std::size_t operand) const;
  [[gnu::cold]] void check_imported(const Operand& operand) const;
  [[gnu::cold]] void check_locality(std::size_t operand) const;
  bool overlaps_an_output(const Tensor& input) const;
  View staging(const Layout& layout, ElementType type);

  StreamQueue& open() { return queue_lock_ ? queue_lock_->queue() : begin(); }
  StreamQueue& begin();
  void check_outputs() const;
  void open_operands();
  void close() noexcept;
  [[gnu::cold]] void check_finite();
  [[gnu::cold]] void report() const noexcept;
  [[gnu::cold]] void claim_launches() noexcept;

  CallScope scope_;
  events::Stopwatch stopwatch_;
  const OpName& name_;
  On stream_;
  std::array<Operand, max_operands> operands_;
  std::size_t operand_count_;
  tidemark::detail::CheckSettings checks_{};

  // In order of acquisition. Buffers are opened before the queue is locked, as opening one may wait for another
  // thread's op.
  std::array<JointAccess::Part, max_operands> parts_;
  std::array<std::byte*, max_operands> origins_;  ///< of each operand's buffer or wrapped memory
  std::optional<LaunchingOp> launching_;
  std::optional<JointAccess> access_;
  std::optional<StreamQueue::Lock> queue_lock_;
  std::optional<DeviceTimer::Measurement> measurement_;

  std::forward_list<StagingCopy> staging_copies_;
  std::forward_list<Tensor> results_;  ///< only if they are to be checked
};

}  // namespace tidemark::ops

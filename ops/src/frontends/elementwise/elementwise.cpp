#include "tidemark/ops/elementwise.hpp"

#include <algorithm>
#include <cmath>

#include "backends/interface/arithmetic.hpp"
#include "backends/interface/elementwise.hpp"
#include "core/context.hpp"
#include "core/op.hpp"

namespace tidemark::ops {
namespace {

struct Definition {
  Definition(std::string_view text, Arithmetic what, std::span<const ElementType> offered = number_types)
      : name{text, InPlace::allowed}, arithmetic{what}, types{offered} {}

  OpName name;
  Arithmetic arithmetic;
  std::span<const ElementType> types;
};

const Definition addition{"add", Arithmetic::add};
const Definition subtraction{"subtract", Arithmetic::subtract};
const Definition multiplication{"multiply", Arithmetic::multiply};
const Definition division{"divide", Arithmetic::divide};
const Definition lesser{"minimum", Arithmetic::minimum};
const Definition greater{"maximum", Arithmetic::maximum};
const Definition negation{"negate", Arithmetic::negate};
const Definition magnitude{"abs", Arithmetic::abs};
const Definition exponential{"exp", Arithmetic::exp, floating_types};
const Definition logarithm{"log", Arithmetic::log, floating_types};
const Definition square_root{"sqrt", Arithmetic::sqrt, floating_types};

/// The second term of an op that has only one.
const Term unused{0.0};

/// The extents to which both broadcast, if there are any. Otherwise ones that Op::broadcast will refuse.
Dims common_extents(const Term& a, const Term& b) {
  if (a.number || b.number) return (a.number ? b : a).tensor.extents();
  const bool a_is_longer = a.tensor.rank() >= b.tensor.rank();
  Dims extents = (a_is_longer ? a : b).tensor.extents();
  const Dims& shorter = (a_is_longer ? b : a).tensor.extents();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = extents[extents.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
  }
  return extents;
}

bool has_extents(const Term& term, const Dims& extents) { return !term.number && term.tensor.extents() == extents; }

/// Whether nobody could tell it from a new tensor, once it has been written.
bool can_be_result(const Term& term, const Dims& extents, const Stream& stream) {
  const std::optional<AnyBuffer>& buffer = term.tensor.buffer();
  return has_extents(term, extents) && buffer && tidemark::detail::is_spare(*buffer, stream) &&
         term.tensor.layout().is_packed() && std::cmp_equal(term.tensor.size(), buffer->info().size);
}

bool holds(ElementType type, double number) {
  if (type != ElementType::i32 && type != ElementType::i64) return true;
  const double bound = type == ElementType::i32 ? 0x1p31 : 0x1p63;
  return number == std::trunc(number) && -bound <= number && number < bound;
}

/// One call, with everything checked that can be refused. `reused` is the term that becomes the result, if one does.
class Calculation {
 public:
  template <class... Output>
  Calculation(const Definition& definition, const Term& a, const Term& b, const Term* reused, const Dims& extents,
              On stream, Output... output)
      : arithmetic_{definition.arithmetic},
        terms_{&a, &b},
        reused_{reused},
        op_{make_op(definition.name, stream, output...)},
        type_{op_.common_type(definition.types)},
        number_{a.number.value_or(b.number.value_or(0))},
        layouts_{layout_of(a, extents), layout_of(b, extents)} {
    op_.require(holds(type_, number_), "{} is not an {}", number_, to_string(type_));
    op_.require(type_ != ElementType::i64 || !(a.rounded || b.rounded),
                "a double cannot hold the number exactly: pass it as a tensor, such as a constant");
  }

  Op& op() { return op_; }
  ElementType type() const { return type_; }

  void finish(const View& to) {
    const auto input = [&](std::size_t i) {
      if (terms_[i] == reused_) return to;
      if (terms_[i]->number) return View{nullptr, type_, layouts_[i]};
      const View view = op_.read(terms_[i]->tensor);
      const bool as_it_lies = view.layout.strides == terms_[i]->tensor.strides();
      return view.with_layout(as_it_lies ? layouts_[i] : op_.broadcast(view.layout, to.layout.extents));
    };
    if (to.layout.size() != 0) op_.provider().elementwise().apply({arithmetic_, number_}, input(0), input(1), to);
    op_.finish();
  }

 private:
  template <class... Output>
  Op make_op(const OpName& name, On stream, Output... output) const {
    const auto operand = [&](std::size_t i) {
      return (terms_[i] == reused_ ? inout : in)(i == 0 ? "a" : "b", terms_[i]->tensor);
    };
    if (terms_[0]->number && terms_[1]->number) {
      throw InvalidInput{fmt::format("{}: a or b must be a tensor", name.label.text())};
    }
    if (terms_[0]->number || terms_[1]->number) return {name, stream, {operand(terms_[0]->number ? 1 : 0), output...}};
    return {name, stream, {operand(0), operand(1), output...}};
  }

  Layout layout_of(const Term& term, const Dims& extents) const {
    return op_.broadcast(term.number ? Layout{} : term.tensor.layout(), extents);
  }

  Arithmetic arithmetic_;
  std::array<const Term*, 2> terms_;
  const Term* reused_;
  Op op_;
  ElementType type_;
  double number_;
  std::array<Layout, 2> layouts_;
};

/// The terms are the op's own, so one that alone holds its buffer is a temporary. They are moved here, as the caller's
/// arguments live to the end of its expression, and would hold the buffer against the next op in it.
Tensor calculate(const Definition& definition, Term a, Term b, On stream) {
  const Dims extents = common_extents(a, b);
  Term* reused = can_be_result(a, extents, stream.stream) ? &a : nullptr;
  if (reused == nullptr && can_be_result(b, extents, stream.stream)) reused = &b;

  Calculation calculation{definition, a, b, reused, extents, stream};
  Op& op = calculation.op();
  if (reused != nullptr) {
    calculation.finish(op.write(reused->tensor));
    op.context().count_reuse();
    return std::move(reused->tensor);
  }
  // In the same order in memory as an operand, so that both are read and written straight through.
  const Term& model = has_extents(a, extents) ? a : b;
  const Layout layout = has_extents(model, extents) ? Layout::dense_like(model.tensor.layout()) : op.dense(extents);
  const Result result = op.result(calculation.type(), layout);
  calculation.finish(result);
  return result.tensor;
}

void calculate(const Definition& definition, const Term& a, const Term& b, const Tensor& to, On stream) {
  Calculation calculation{definition, a, b, nullptr, to.extents(), stream, out("out", to)};
  calculation.finish(calculation.op().write(to));
}

}  // namespace

Tensor add(Term a, Term b, On stream) { return calculate(addition, std::move(a), std::move(b), stream); }
Tensor subtract(Term a, Term b, On stream) { return calculate(subtraction, std::move(a), std::move(b), stream); }
Tensor multiply(Term a, Term b, On stream) { return calculate(multiplication, std::move(a), std::move(b), stream); }
Tensor divide(Term a, Term b, On stream) { return calculate(division, std::move(a), std::move(b), stream); }
Tensor minimum(Term a, Term b, On stream) { return calculate(lesser, std::move(a), std::move(b), stream); }
Tensor maximum(Term a, Term b, On stream) { return calculate(greater, std::move(a), std::move(b), stream); }

Tensor negate(Tensor a, On stream) { return calculate(negation, std::move(a), unused, stream); }
Tensor abs(Tensor a, On stream) { return calculate(magnitude, std::move(a), unused, stream); }
Tensor exp(Tensor a, On stream) { return calculate(exponential, std::move(a), unused, stream); }
Tensor log(Tensor a, On stream) { return calculate(logarithm, std::move(a), unused, stream); }
Tensor sqrt(Tensor a, On stream) { return calculate(square_root, std::move(a), unused, stream); }

void add(const Term& a, const Term& b, const Tensor& out, On stream) { calculate(addition, a, b, out, stream); }
void subtract(const Term& a, const Term& b, const Tensor& out, On stream) { calculate(subtraction, a, b, out, stream); }
void multiply(const Term& a, const Term& b, const Tensor& out, On stream) {
  calculate(multiplication, a, b, out, stream);
}
void divide(const Term& a, const Term& b, const Tensor& out, On stream) { calculate(division, a, b, out, stream); }
void minimum(const Term& a, const Term& b, const Tensor& out, On stream) { calculate(lesser, a, b, out, stream); }
void maximum(const Term& a, const Term& b, const Tensor& out, On stream) { calculate(greater, a, b, out, stream); }

void negate(const Tensor& a, const Tensor& out, On stream) { calculate(negation, a, unused, out, stream); }
void abs(const Tensor& a, const Tensor& out, On stream) { calculate(magnitude, a, unused, out, stream); }
void exp(const Tensor& a, const Tensor& out, On stream) { calculate(exponential, a, unused, out, stream); }
void log(const Tensor& a, const Tensor& out, On stream) { calculate(logarithm, a, unused, out, stream); }
void sqrt(const Tensor& a, const Tensor& out, On stream) { calculate(square_root, a, unused, out, stream); }

}  // namespace tidemark::ops

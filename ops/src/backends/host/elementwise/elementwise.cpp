#include <algorithm>
#include <array>

#include "backends/host/launch.hpp"
#include "backends/host/numbers.hpp"
#include "backends/interface/arithmetic.hpp"
#include "backends/interface/lazy_provider.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

/// Elements are gathered so many at a time, so that each op's loop is compiled for neither strides nor 16-bit types.
constexpr Index chunk = 256;

template <class T>
void combine(const Formula& formula, T* a, const T* b, Index count) {
  with_function<T>(formula, [&](auto function) {
    for (Index i = 0; i < count; ++i) a[i] = function(a[i], b[i]);
  });
}

template <class T>
void apply_as(const Formula& formula, const View& a, const View& b, const View& to) {
  const Loops<3> loops = loops_in_memory_order(to.layout, a.layout, b.layout);
  std::array<Worked<T>, chunk> left;
  std::array<Worked<T>, chunk> right;
  loops.for_each_run([&](const Loops<3>::Offsets& start) {
    for (Index done = 0; done < loops.run(); done += chunk) {
      const Index count = std::min(chunk, loops.run() - done);
      const auto element = [&](const View& view, std::size_t which, Index i) -> T& {
        return view.as<T>()[start[which] + (done + i) * loops.step(which)];
      };
      const auto gather = [&](const View& view, std::size_t which, double factor, Worked<T>* values) {
        const auto number = static_cast<Worked<T>>(formula.number);
        for (Index i = 0; i < count; ++i) {
          values[i] = scaled(view.data == nullptr ? number : worked(element(view, which, i)), factor);
        }
      };
      gather(a, 1, formula.alpha_a, left.data());
      gather(b, 2, formula.alpha_b, right.data());
      combine(formula, left.data(), right.data(), count);
      if (formula.beta != 0) {
        gather(to, 0, formula.beta, right.data());
        combine({Arithmetic::add}, left.data(), right.data(), count);
      }
      for (Index i = 0; i < count; ++i) element(to, 0, i) = stored<T>(left[static_cast<std::size_t>(i)]);
    }
  });
}

class HostElementwise final : public Elementwise {
 public:
  explicit HostElementwise(Queue& queue) : queue_{queue} {}

  void apply(const Formula& formula, const View& a, const View& b, const View& to) override {
    launch<"loop.elementwise">(queue_,
                               [=] { with_number_type(to.type, [&]<class T>(T) { apply_as<T>(formula, a, b, to); }); });
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Elementwise> make_elementwise(Queue& queue) { return std::make_unique<HostElementwise>(queue); }

}  // namespace tidemark::ops

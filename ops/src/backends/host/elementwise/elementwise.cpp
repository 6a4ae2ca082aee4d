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
void combine(Arithmetic arithmetic, T* a, const T* b, Index count) {
  with_function<T>(arithmetic, [&](auto function) {
    for (Index i = 0; i < count; ++i) a[i] = function(a[i], b[i]);
  });
}

template <class T>
void apply_as(Arithmetic arithmetic, const View& a, const View& b, double number, const View& to) {
  const Loops<3> loops = loops_in_memory_order(to.layout, a.layout, b.layout);
  std::array<Worked<T>, chunk> left;
  std::array<Worked<T>, chunk> right;
  loops.for_each_run([&](const Loops<3>::Offsets& start) {
    for (Index done = 0; done < loops.run(); done += chunk) {
      const Index count = std::min(chunk, loops.run() - done);
      const auto element = [&](const View& view, std::size_t which, Index i) -> T& {
        return view.as<T>()[start[which] + (done + i) * loops.step(which)];
      };
      const auto gather = [&](const View& view, std::size_t which, Worked<T>* values) {
        for (Index i = 0; i < count; ++i) {
          values[i] = view.data == nullptr ? static_cast<Worked<T>>(number) : worked(element(view, which, i));
        }
      };
      gather(a, 1, left.data());
      gather(b, 2, right.data());
      combine(arithmetic, left.data(), right.data(), count);
      for (Index i = 0; i < count; ++i) element(to, 0, i) = stored<T>(left[static_cast<std::size_t>(i)]);
    }
  });
}

class HostElementwise final : public Elementwise {
 public:
  explicit HostElementwise(Queue& queue) : queue_{queue} {}

  void apply(Arithmetic arithmetic, const View& a, const View& b, double number, const View& to) override {
    launch<"loop.elementwise">(
        queue_, [=] { with_number_type(to.type, [&]<class T>(T) { apply_as<T>(arithmetic, a, b, number, to); }); });
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Elementwise> make_elementwise(Queue& queue) { return std::make_unique<HostElementwise>(queue); }

}  // namespace tidemark::ops

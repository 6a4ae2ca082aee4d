#include "backends/cuda/elementwise/plan.hpp"
#include "backends/cuda/kernels/loop_nest_of.hpp"
#include "backends/cuda/vendor.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

class CudaElementwise final : public Elementwise {
 public:
  explicit CudaElementwise(Queue& queue) : stream_{native_stream(queue)} {}

  void apply(const Formula& formula, const View& a, const View& b, const View& to) override {
    std::array views{to, a, b};
    face_forwards(views[0], views[1], views[2]);
    Loops<3> loops = loops_in_memory_order(views[0].layout, views[1].layout, views[2].layout);

    const Index lanes = widest_access / width_of(to);
    bool packed = suits_packs(loops, lanes);
    for (std::size_t i = 0; i < views.size(); ++i) {
      packed = packed && (loops.step(i) == 0 || lies_in_packs(views[i], loops.strides[i], lanes));
    }

    // So many elements of each run, from `first` on.
    const auto start = [&](Index first, Index count, bool in_packs) {
      const auto data = [&](std::size_t i) { return views[i].with_layout({}, first * loops.step(i)).data; };
      loops.extents.back() = count;
      const Mapping mapping{
          formula, to.type, in_packs, data(0), {data(1), data(2)}, nest_of(loops, in_packs ? lanes : 1)};
      vendor_call<"kernel.elementwise">([&] { return start_kernel(mapping, stream_); });
    };
    const Index left = packed ? loops.run() % lanes : 0;
    const Index bulk = loops.run() - left;
    start(0, bulk, packed);
    if (left != 0) start(bulk, left, false);
  }

 private:
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Elementwise> make_elementwise(Queue& queue) { return std::make_unique<CudaElementwise>(queue); }

}  // namespace tidemark::ops

#include "watched.hpp"

#include <dlfcn.h>

#include "tidemark/error.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/kernels.hpp"
#include "tidemark/scope.hpp"
#include "tidemark/units.hpp"

namespace tidemark::test {
namespace {

constexpr inject::Handle context = 1;
constexpr inject::Address weights = 1_GiB;
constexpr inject::Address staging = 2_GiB;
constexpr inject::Address heap = 3_GiB;

struct MadeUpGauges final : inject::Gauges {
  Device device(int /*ordinal*/, bool /*in_use*/) override {
    return {.model = "made up, not a GPU",
            .uuid = "GPU-00000000-0000-0000-0000-000000000001",
            .total_bytes = 16_GiB,
            .free_bytes = 16_GiB - 4608_MiB,
            .process_bytes = 1_GiB + 128_MiB};
  }
  std::optional<std::size_t> reserved_by_pool(int /*ordinal*/, inject::Handle /*pool*/) override { return {}; }
  std::optional<Graphs> graphs(int /*ordinal*/) override { return {}; }
};

}  // namespace

Watched::Watched() : tracker_{std::make_unique<MadeUpGauges>()} {
  tracker_.context_created(context, 0);
  tell(inject::Allocation{MemoryKind::device, weights, 1_GiB});
  tell(inject::Allocation{MemoryKind::pinned, staging, 1_GiB});

#if TIDEMARK_CUDA
  void* const cupti = dlopen("$ORIGIN/libfake_activity.so", RTLD_NOW);
  if (cupti == nullptr || !trace_kernels(true)) throw SystemError{"the fake CUPTI cannot be used"};
  gpu_ = reinterpret_cast<decltype(&fake_gpu)>(dlsym(cupti, "fake_gpu"))();
#endif
}

void Watched::step(bool faulty) {
  using enum inject::CopyEnd::Side;
  const Scope scope{"step"};
  tell(inject::Copies{.list = {{{host, faulty ? heap : staging}, {device, weights}, 1_GiB}}});
  events::classify(reinterpret_cast<const void*>(weights), Category::parameters, "Model");
  events::step_ended();
  if (gpu_ == nullptr) return;
  gpu_->upload(1_GiB);
  gpu_->launch(100, 0);
}

void Watched::tell(const inject::DriverCall& call) {
  tracker_.record(call, {.context = context,
                         .native = [](inject::Unwind /*extent*/) { return inject::NativeCaller{"libmodel.so"}; },
                         .ticket = tracker_.ticket()});
}

}  // namespace tidemark::test

#include "metrics/kernel_figures.hpp"

#include <atomic>

namespace tidemark::kernels {
namespace {

constinit std::atomic<FiguresCallback> figures_callback = nullptr;

}  // namespace

void set_figures_callback(FiguresCallback callback) noexcept { figures_callback.store(callback); }

std::optional<Figures> figures() {
  const FiguresCallback callback = figures_callback.load();
  return callback != nullptr ? callback() : std::nullopt;
}

}  // namespace tidemark::kernels

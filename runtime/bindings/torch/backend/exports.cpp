// What the Python package calls.

#include <exception>
#include <string>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/devices.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/backend/snapshots.hpp"

namespace tidemark::pytorch {
namespace {

/// Returns null, or else why nothing has been changed.
template <class Override>
const char* subclass_allocator(const char* version, Override add_overrides) noexcept {
  thread_local std::string refusal;
  try {
    Subclass subclass{Backend::prepare(version).torch};
    add_overrides(subclass);
    std::move(subclass).adopt();
    return nullptr;
  } catch (const std::exception& error) {
    refusal = error.what();
    return refusal.c_str();
  }
}

}  // namespace

extern "C" {

/// Makes Tidemark the allocator of the release that `torch.__version__` names, which must not have initialised CUDA.
/// Returns null, or else why nothing has been changed.
TIDEMARK_API const char* tidemark_torch_install(const char* version) noexcept {
  return subclass_allocator(version, [](Subclass& subclass) {
    check_driver();
    override_allocation(subclass);
    override_pools(subclass);
    override_figures(subclass);
    override_snapshots(subclass);
    override_sending(subclass);
    override_receiving(subclass);
    subclass_host_allocator().adopt();  // last, as nothing may fail once it has
  });
}

/// Lets PyTorch's own allocator receive tensors from a process that runs Tidemark's. It may come at any time, and
/// returns as the above does.
TIDEMARK_API const char* tidemark_torch_accept_pages(const char* version) noexcept {
  return subclass_allocator(version, override_receiving);
}

// The rest come after an installation.

TIDEMARK_API void tidemark_torch_snapshot_everything(bool everything) { include_runtime_in_snapshots(everything); }

TIDEMARK_API void tidemark_torch_set_label(const char* label) { Backend::get().attribution.set_label(label); }

TIDEMARK_API const char* tidemark_torch_label() {
  const Label label = Backend::get().attribution.label();
  // A label's text ends with a null.
  return label == Label{} ? "" : label.text().data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

TIDEMARK_API void tidemark_torch_lend_scope() { Backend::get().attribution.lend_scope(); }

}  // extern "C"

}  // namespace tidemark::pytorch

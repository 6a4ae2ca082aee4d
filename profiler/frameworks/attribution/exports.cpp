// The provenance provider for PyTorch, and what tidemark/_watch/torch_*.py call. They hold Python's lock meanwhile.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/python_stack.hpp"
#include "tidemark/torch/native_allocator.hpp"

#include "frameworks/attribution/attributor.hpp"
#include "frameworks/attribution/loaded_torch.hpp"
#include "frameworks/attribution/wakeups.hpp"
#include "frameworks/torch/trace_origins.hpp"

namespace tidemark::frameworks::attribution {

// NOLINTBEGIN(misc-use-internal-linkage): exported functions take these, and would not be exported otherwise
/// Has the interpreter call `function` with one of the two arguments as soon as it next runs Python code.
struct PendingCalls {
  using Function = int (*)(void* argument);

  /// Py_AddPendingCall, or with an `interpreter`, _PyEval_AddPendingCall. Neither needs Python's lock.
  void* add;
  void* interpreter;
  Function function;
  void* at_module_call;
  void* at_deadline;
  int (*has_pythons_lock)();

  bool post(void* argument) const noexcept {
    // From 3.13, a thread that must wait for the queue lets go of Python's lock. Getting that back under the
    // allocator's could deadlock. Nearly every op allocates without it.
    if (has_pythons_lock != nullptr && has_pythons_lock() != 0) return false;
    if (interpreter == nullptr) return reinterpret_cast<int (*)(Function, void*)>(add)(function, argument) == 0;
    return reinterpret_cast<int (*)(void*, Function, void*, int)>(add)(interpreter, function, argument, 0) == 0;
  }
};

struct SourceFrame {
  const char* file;
  const char* function;
  std::uint32_t line;
};
// NOLINTEND(misc-use-internal-linkage)

namespace {

/// For a release whose layouts were not checked. Backward allocations then have only their own thread's stack.
class UnknownAutograd final : public Autograd {
 public:
  std::uint64_t thread() const noexcept override { return 1; }
  std::uint64_t nodes_made() const noexcept override { return 0; }
  int pass() const noexcept override { return no_pass; }
  std::optional<NodeId> running_node() const noexcept override { return std::nullopt; }
};

/// A model may be loaded by any allocation outside a pass. Of the others, one in this many looks at the clock.
constexpr unsigned activations_per_clock_reading = 256;

struct ProviderThread {
  Attributor::Thread attribution;
  unsigned activations = 0;
  python::LastStack stack;
};

// None of these is ever destroyed, as tensors are allocated until the very end.
constinit Attributor attributor;
constinit Wakeups wakeups;
constinit const LoadedTorch* loaded_torch = nullptr;
constinit const Autograd* autograd = nullptr;
constinit const std::string* unsaid_refusal = nullptr;  // it matters only to a program that runs a backward pass
constinit std::atomic<const PendingCalls*> pending_calls = nullptr;
constinit thread_local ProviderThread provider_thread;

[[gnu::cold]] void wake_at_module_call() noexcept {
  const PendingCalls* const calls = pending_calls.load(std::memory_order_acquire);
  if (calls == nullptr || !calls->post(calls->at_module_call)) wakeups.request_at_module_call();
}

[[gnu::cold]] void wake_at_deadline() noexcept {
  const PendingCalls* const calls = pending_calls.load(std::memory_order_acquire);
  if (calls == nullptr || !calls->post(calls->at_deadline)) wakeups.request_after({});
}

void wake_python(ProviderThread& thread, bool is_in_module, Category category) noexcept {
  if (is_in_module && wakeups.take_module_call()) wake_at_module_call();
  if (category == Category::activations && ++thread.activations % activations_per_clock_reading != 0) return;
  if (wakeups.take_deadline()) wake_at_deadline();
}

[[gnu::hot]] Provenance provide() noexcept {
  ProviderThread& thread = provider_thread;
  const python::Position position = python::current_position(thread.stack);
  const Provenance provenance = attributor.attribute(*autograd, thread.attribution, position);
  wake_python(thread, position.receiver != nullptr, thread.attribution.last_category);
  return provenance;
}

}  // namespace

// NOLINTBEGIN(bugprone-exception-escape,bugprone-unhandled-exception-at-new): only if there is no host memory for a
// name
extern "C" {

/// Call it once. `module_call` is the code of Module._call_impl, and `version` is `torch.__version__`.
TIDEMARK_API void tidemark_torch_attribute(const void* module_call, const char* version) noexcept {
  try {
    autograd = loaded_torch = new LoadedTorch{layout_of_torch(version).minor};
  } catch (const InvalidInput& error) {
    autograd = new UnknownAutograd;
    unsaid_refusal = new std::string{
        fmt::format("under PyTorch {}, backward passes do not name their forward lines: {}", version, error.what())};
  }
  python::start();
  python::note_receivers_of(module_call);
  events::set_provenance_provider(provide);
}

TIDEMARK_API void tidemark_torch_backward_began() noexcept {
  if (const std::unique_ptr<const std::string> refusal{std::exchange(unsaid_refusal, nullptr)}) diagnose(*refusal);
  attributor.backward_began(python::current_position().frames);
  TraceOrigins::lend_scopes([] { return autograd != nullptr && autograd->pass() != Autograd::no_pass; });
}

TIDEMARK_API void tidemark_torch_step_ended() noexcept { events::step_ended(); }

TIDEMARK_API void tidemark_torch_name_module(const void* module, const char* path) noexcept {
  attributor.modules().set(module, path);
}

TIDEMARK_API void tidemark_torch_forget_module(const void* module) noexcept { attributor.modules().erase(module); }

/// `module` may be null.
TIDEMARK_API void tidemark_torch_classify(const void* address, Category category, const void* module) noexcept {
  events::classify(address, category, attributor.modules().find(module));
}

TIDEMARK_API void tidemark_torch_classify_workspaces() noexcept {
  if (loaded_torch == nullptr) return;
  for (const void* address : loaded_torch->blas_workspaces()) events::classify(address, Category::workspaces, {});
}

/// For a program that is running no op. Writes up to `room` of their addresses, and returns how many there are.
TIDEMARK_API std::size_t tidemark_torch_list_workspaces(const void** addresses, std::size_t room) noexcept {
  if (loaded_torch == nullptr) return 0;
  const std::vector<const void*> workspaces = loaded_torch->blas_workspaces(true);
  std::copy_n(workspaces.begin(), std::min(room, workspaces.size()), addresses);
  return workspaces.size();
}

/// `calls` must last until the process exits. Null stops the wake-ups.
TIDEMARK_API void tidemark_torch_wake_through(const PendingCalls* calls) noexcept { pending_calls = calls; }

TIDEMARK_API void tidemark_torch_wake_at_module_call() noexcept { wakeups.request_at_module_call(); }

TIDEMARK_API void tidemark_torch_wake_after(std::int64_t nanoseconds) noexcept {
  wakeups.request_after(std::chrono::nanoseconds{nanoseconds});
}

TIDEMARK_API void tidemark_torch_map_line(const char* file, std::uint32_t line, const SourceFrame* frames,
                                          std::size_t count) noexcept {
  std::vector<events::FrameInfo> source;
  for (const SourceFrame& frame : std::span{frames, count}) {
    source.push_back(python::with_author({frame.file, frame.function, frame.line}));
  }
  events::map_generated_line(file, line, source);
}

}  // extern "C"
// NOLINTEND(bugprone-exception-escape,bugprone-unhandled-exception-at-new)

}  // namespace tidemark::frameworks::attribution

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <exception>
#include <memory>
#include <mutex>

#include "tidemark/error.hpp"
#include "tidemark/python_stack.hpp"

#include "base/hash.hpp"
#include "base/locks.hpp"
#include "python/code_generations.hpp"
#include "python/interpreter.hpp"
#include "python/path_cache.hpp"
#include "python/program.hpp"
#include "python/users_code.hpp"

// A program's loop comes by the same stacks again and again. So the warm path only hashes the frames as it follows
// their links, and looks the whole stack up once. A new stack is built from calls that are cached one by one, and only
// a new call has its names and line read.
namespace tidemark::python {
namespace {

using events::FramePath;

/// A deeper stack keeps this many of its innermost frames, and the user's innermost.
constexpr std::size_t max_python_frames = 256;

struct PythonProcess {
  Interpreter interpreter;
  Program program;
};

constinit std::atomic<const PythonProcess*> python_process = nullptr;  // set once, under table_mutex
constinit std::atomic_flag python_is_unsupported;
constinit std::atomic<std::uintptr_t> receivers_code = 0;
constinit PathCache paths_by_stack;
constinit PathCache paths_by_call;

/// Identifies the instruction that a frame is running, among all that the process ever runs.
std::uint64_t instruction_key(const Interpreter& interpreter, const Frame* frame) noexcept {
  const std::uintptr_t code = interpreter.code_of(frame);
  const std::uint64_t generation = watch_generation(code);
  return events::strong_hash_of(code, interpreter.instruction_of(frame) + std::rotr(generation, 16));
}

FramePath with_call(const PythonProcess& process, FramePath caller, const Frame* frame) {
  const std::uint64_t hash = events::hash_of(caller, instruction_key(process.interpreter, frame));
  if (const auto known = paths_by_call.find(hash)) return known->frames;
  if (process.interpreter.is_finalising()) return caller;

  FramePath path = caller;
  if (std::optional<SourceLine> source = process.interpreter.source_of(frame)) {
    source->file = process.program.absolute_name(source->file);
    const bool is_users = is_users_code(process.program, caller, *source);
    path = events::extend_frames(caller, {source->file, source->function, source->line, is_users});
  }
  paths_by_call.add(hash, {path});
  return path;
}

bool has_users_frame(FramePath path) noexcept { return events::frame_node(path).users != FramePath{}; }

FramePath build_path(const PythonProcess& process, const Frame* frame) {
  std::array<const Frame*, max_python_frames> kept{};
  std::size_t count = 0;
  for (; frame != nullptr && count < kept.size(); frame = process.interpreter.caller_of(frame)) kept[count++] = frame;
  const auto with_kept_calls = [&](FramePath path) {
    for (std::size_t i = count; i-- > 0;) path = with_call(process, path, kept[i]);
    return path;
  };

  const FramePath path = with_kept_calls({});
  if (has_users_frame(path)) return path;
  for (; frame != nullptr; frame = process.interpreter.caller_of(frame)) {
    if (const FramePath root = with_call(process, {}, frame); has_users_frame(root)) return with_kept_calls(root);
  }
  return path;
}

/// The innermost frame that runs the method whose receivers are noted, or null.
const Frame* method_call(const Interpreter& interpreter, const Frame* frame) noexcept {
  const std::uintptr_t method = receivers_code.load(std::memory_order_relaxed);
  if (method == 0) return nullptr;
  while (frame != nullptr && interpreter.code_of(frame) != method) frame = interpreter.caller_of(frame);
  return frame;
}

[[gnu::noinline]] KnownPath add_stack(const PythonProcess& process, const Frame* innermost,
                                      std::uint64_t hash) noexcept {
  const int programs_errno = errno;
  KnownPath path{.calls_method = method_call(process.interpreter, innermost) != nullptr};
  try {
    path.frames = build_path(process, innermost);
    paths_by_stack.add(hash, path);
  } catch (const std::exception&) {
    path.frames = {};  // There is no host memory, so this event goes without a stack.
  }
  errno = programs_errno;
  return path;
}

Provenance provenance_of_frames() noexcept { return events::intern({.frames = current_position().frames}); }

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for the diagnostic
void start() noexcept {
  if (python_process.load() != nullptr || python_is_unsupported.test()) return;
  try {
    const std::optional<Interpreter> interpreter = Interpreter::find();
    if (!interpreter) return;
    auto process =
        std::make_unique<PythonProcess>(PythonProcess{*interpreter, Program::from(interpreter->arguments())});

    const std::scoped_lock lock{table_mutex};
    if (python_process.load() != nullptr) return;
    count_code_generations(*interpreter);
    python_process = process.release();
    events::ProvenanceProvider none = nullptr;
    detail::provenance_provider.compare_exchange_strong(none, provenance_of_frames);
  } catch (const std::exception& error) {
    if (!python_is_unsupported.test_and_set()) diagnose(std::string{"Python lines are not recorded: "} + error.what());
  }
}

[[gnu::hot]] Position current_position() noexcept {
  const PythonProcess* process = python_process.load(std::memory_order_acquire);
  if (process == nullptr) return {};
  const Interpreter& interpreter = process->interpreter;
  const Frame* innermost = interpreter.innermost_frame();
  if (innermost == nullptr) return {};

  const std::uint64_t hash = events::strong_hash_of(interpreter.hash_stack(innermost), stack_generation.load());
  std::optional<KnownPath> path = paths_by_stack.find(hash);
  if (!path) [[unlikely]] {
    path = add_stack(*process, innermost, hash);
  }
  const Frame* const call = path->calls_method ? method_call(interpreter, innermost) : nullptr;
  return {path->frames, call != nullptr ? interpreter.first_argument_of(call) : nullptr};
}

void note_receivers_of(const void* code) noexcept {
  receivers_code = reinterpret_cast<std::uintptr_t>(code);
  ++stack_generation;  // known stacks say whether they call the method
}

events::FrameInfo with_author(events::FrameInfo frame) {
  const PythonProcess* process = python_process.load(std::memory_order_acquire);
  const SourceLine source{.file = std::string{frame.file}, .function = std::string{frame.function}, .line = frame.line};
  frame.is_users = process != nullptr && is_users_code(process->program, {}, source);
  return frame;
}

}  // namespace tidemark::python

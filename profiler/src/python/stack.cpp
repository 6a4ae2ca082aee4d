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

// The two loops below are unrolled, as each branch that they take pushes one of the program's out of the history by
// which the CPU predicts.

/// `note` is given each frame's position and caller.
KnownPath look_up(const PythonProcess& process, const Frame* innermost, std::uint64_t generation, const auto& note) {
  const Interpreter& interpreter = process.interpreter;
  std::uint64_t hash = 0;
#pragma GCC unroll 4
  for (const Frame* frame = innermost; frame != nullptr;) {
    const std::uint64_t position = interpreter.position_of(frame);
    hash = events::hash_of(hash ^ position);
    frame = interpreter.caller_of(frame);
    note(position, frame);
  }
  hash = events::strong_hash_of(hash, generation);
  const std::optional<KnownPath> known = paths_by_stack.find(hash);
  return known ? *known : add_stack(process, innermost, hash);
}

/// Following links makes each load wait for the one before. Here the addresses are known, so the CPU runs ahead, and
/// yet no frame is read that its callee has not been seen to link to.
bool is_unchanged(const Interpreter& interpreter, const Frame* frame, const LastStack& last) noexcept {
#pragma GCC unroll 4
  for (const LastStack::Link* link = last.links.data(); frame != nullptr; ++link) {
    if (interpreter.position_of(frame) != link->position || interpreter.caller_of(frame) != link->caller) return false;
    // Volatile, or the compiler may go on with the equal pointer that it has just waited for.
    frame = static_cast<const Frame*>(static_cast<const void* const volatile&>(link->caller));
  }
  return true;
}

/// `find_path` is given the process and the innermost frame, if there is one.
Position position_by(const auto& find_path) {
  const PythonProcess* process = python_process.load(std::memory_order_acquire);
  const Frame* innermost = process != nullptr ? process->interpreter.innermost_frame() : nullptr;
  if (innermost == nullptr) return {};
  const KnownPath path = find_path(*process, innermost);
  const Frame* const call = path.calls_method ? method_call(process->interpreter, innermost) : nullptr;
  return {path.frames, call != nullptr ? process->interpreter.first_argument_of(call) : nullptr};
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

Position current_position() noexcept {
  return position_by([](const PythonProcess& process, const Frame* innermost) {
    return look_up(process, innermost, stack_generation, [](std::uint64_t /*position*/, const Frame* /*caller*/) {});
  });
}

[[gnu::hot, gnu::flatten]] Position current_position(LastStack& last) noexcept {
  return position_by([&last](const PythonProcess& process, const Frame* innermost) {
    const std::uint64_t generation = stack_generation;
    if (last.is_whole && generation == last.generation && is_unchanged(process.interpreter, innermost, last)) {
      return KnownPath{last.frames, last.calls_method};
    }
    std::size_t depth = 0;
    const KnownPath path = look_up(process, innermost, generation, [&](std::uint64_t position, const Frame* caller) {
      last.links[depth++ % last.links.size()] = {position, caller};
    });
    last.generation = generation;
    last.is_whole = depth <= last.links.size();
    last.frames = path.frames;
    last.calls_method = path.calls_method;
    return path;
  });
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

#include "tidemark/recording/stacks.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <cpptrace/basic.hpp>
#include <fmt/format.h>

#include "tidemark/recording/site.hpp"

#include "analysis/reader/module_file.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t max_frame_text_bytes = 1024;

/// Null if there is none.
const Module* module_with(const HeapModel& model, std::uint64_t address) {
  const std::span<const Module> modules = model.modules();
  const auto later = std::ranges::upper_bound(modules, address, {}, &Module::begin);
  return later != modules.begin() && address < std::prev(later)->end ? &*std::prev(later) : nullptr;
}

std::string_view file_name_of(const Module& module) {
  return std::string_view{module.path}.substr(module.path.rfind('/') + 1);
}

std::string name_by_offset(const Module& module, std::uint64_t address) {
  return fmt::format("{}+{:#x}", file_name_of(module), address - module.bias);
}

/// Without the innermost frames that lie in Tidemark's libraries.
std::span<const std::uint64_t> from_the_program(const HeapModel& model, std::span<const std::uint64_t> returns) {
  const auto is_ours = [&](std::uint64_t address) {
    const Module* const module = module_with(model, address);
    return module != nullptr && file_name_of(*module).starts_with("libtidemark_");
  };
  // A sanitizer puts a frame of its own inside them.
  const bool intercepted = returns.size() > 1 && is_ours(returns[1]);
  return {std::find_if_not(returns.begin() + (intercepted ? 1 : 0), returns.end(), is_ours), returns.end()};
}

/// Templates and inline functions are compiled into the program.
bool in_our_headers(const Frame& frame) { return frame.file.find("include/tidemark/") != std::string::npos; }

/// A file that has been built again would give wrong lines. With no build id to go by, its date has to do.
bool is_unchanged(const ModuleFile& file, const Module& module, const HeapModel& model) {
  using std::chrono::ceil;
  using std::chrono::seconds;
  if (!module.build_id.empty()) return file.build_id == module.build_id;
  const seconds loaded_by = ceil<seconds>(Time{model.process().started_at}) + ceil<seconds>(model.time());
  return file.build_id.empty() && file.modified_at <= loaded_by;
}

/// One frame, after any that were inlined into it.
std::vector<Frame> look_up(const Module& module, std::uint64_t address) {
  // The call lies just before where it returns to, which may be on another line.
  const cpptrace::object_trace trace{{{address - 1, address - 1 - module.bias, module.path}}};
  std::vector<Frame> frames;
  for (const cpptrace::stacktrace_frame& found : trace.resolve()) {
    const std::uint32_t line = found.line.value_or(0);
    frames.push_back({.function = found.symbol.empty() ? name_by_offset(module, address) : found.symbol,
                      .file = line != 0 ? found.filename : "",
                      .line = line});
  }
  return frames;
}

}  // namespace

struct StackResolver::State {
  struct Known {
    std::optional<ModuleFile> file;
    std::map<std::uint64_t, std::vector<Frame>> frames;  ///< by address in the file
  };

  std::vector<Frame> frames_at(const HeapModel& model, std::uint64_t address) {
    const Module* const module = module_with(model, address);
    if (module == nullptr) return {{.function = fmt::format("{:#x}", address)}};

    const auto [entry, is_new] = by_path.try_emplace(module->path);
    Known& known = entry->second;
    if (is_new) known.file = inspect_module(module->path);
    if (known.file && is_unchanged(*known.file, *module, model)) {
      std::vector<Frame>& frames = known.frames[address - module->bias];
      if (frames.empty()) frames = look_up(*module, address);
      if (!frames.empty()) return frames;
    }
    return {{.function = name_by_offset(*module, address)}};
  }

  std::mutex mutex;
  std::map<std::string, Known> by_path;
};

StackResolver::StackResolver() : state_{std::make_unique<State>()} {}

StackResolver::~StackResolver() = default;

std::vector<Frame> StackResolver::resolve(const HeapModel& model, StackId stack) {
  std::vector<Frame> result;
  const std::scoped_lock lock{state_->mutex};
  for (const std::uint64_t address : from_the_program(model, model.stack(stack).returns)) {
    for (Frame& frame : state_->frames_at(model, address)) {
      if (!result.empty() || !in_our_headers(frame)) result.push_back(std::move(frame));
    }
  }
  return result;
}

std::vector<Frame> StackResolver::resolve(const HeapModel& model, OriginId origin) {
  std::vector<Frame> frames = resolve(model, model.origin(origin).stack);
  const auto text = [&](TextId id) { return std::string{model.text(id).substr(0, max_frame_text_bytes)}; };
  for (const CallFrame* frame : python_stack(model, origin)) {
    frames.push_back({text(frame->function), text(frame->file), frame->line, text(frame->source), frame->is_users});
  }
  return frames;
}

}  // namespace tidemark::recording

#include "tidemark/recording/stacks.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include <cpptrace/basic.hpp>
#include <cpptrace/utils.hpp>
#include <fmt/format.h>

#include "tidemark/recording/site.hpp"

#include "analysis/reader/module_file.hpp"
#include "analysis/reader/own_code.hpp"
#include "recorder/source_lines.hpp"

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

/// Without the innermost frames that lie between the caller and the recorder.
std::span<const std::uint64_t> without_plumbing(const HeapModel& model, std::span<const std::uint64_t> returns) {
  const auto is_between = [&](std::uint64_t address) {
    const Module* const module = module_with(model, address);
    return module != nullptr && is_plumbing(module->path);
  };
  // A sanitizer puts a frame of its own inside them.
  const bool intercepted = returns.size() > 1 && is_between(returns[1]);
  return {std::find_if_not(returns.begin() + (intercepted ? 1 : 0), returns.end(), is_between), returns.end()};
}

/// A file that has been built again would give wrong lines. With no build id to go by, its date has to do.
bool is_unchanged(const ModuleFile& file, const Module& module, const HeapModel& model) {
  using std::chrono::ceil;
  using std::chrono::seconds;
  if (!module.build_id.empty()) return file.build_id == module.build_id;
  const seconds loaded_by = ceil<seconds>(Time{model.process().started_at}) + ceil<seconds>(model.time());
  return file.build_id.empty() && file.modified_at <= loaded_by;
}

/// A source file that has been edited since the build would give the wrong line's text.
bool is_older(const std::string& source, const std::string& module) {
  std::error_code error;
  return source.starts_with('/') &&
         std::filesystem::last_write_time(source, error) <= std::filesystem::last_write_time(module, error);
}

}  // namespace

/// Resolves addresses in one build of one module, and remembers them.
// NOLINTNEXTLINE(misc-use-internal-linkage): StackResolver::State has a member of this type
class ModuleFrames {
 public:
  explicit ModuleFrames(const Module& module)
      : file_{inspect_module(module.path)}, is_third_party_{is_third_party_module(module.path)} {}

  bool is_third_party() const { return is_third_party_; }

  /// One frame, after any that were inlined into it.
  const std::vector<Frame>& at(const HeapModel& model, const Module& module, std::uint64_t address) {
    std::vector<Frame>& frames = frames_[address - module.bias];
    if (frames.empty() && file_ && is_unchanged(*file_, module, model)) frames = look_up(module, address);
    if (frames.empty()) frames = {{.function = name_by_offset(module, address), .is_users = !is_third_party_}};
    return frames;
  }

 private:
  std::vector<Frame> look_up(const Module& module, std::uint64_t address) {
    // The call lies just before where it returns to, which may be on another line.
    const cpptrace::object_trace trace{{{address - 1, address - 1 - module.bias, module.path}}};
    std::vector<Frame> frames;
    for (const cpptrace::stacktrace_frame& found : trace.resolve()) {
      const std::uint32_t line = found.line.value_or(0);
      Frame& frame = frames.emplace_back(Frame{found.symbol, line != 0 ? found.filename : "", line});
      frame.is_users = !is_third_party_ && !is_third_party_frame(frame);
      if (frame.function.empty()) {
        frame.function = name_by_offset(module, address);
      } else if (frame.is_users && line == 0) {
        frame.function = name_by_function(frame.function, module, address);
      }
      if (frame.is_users && is_older(frame.file, module.path)) frame.source = source_lines_.line(frame.file, line);
    }
    return frames;
  }

  std::string name_by_function(const std::string& symbol, const Module& module, std::uint64_t address) {
    if (!function_starts_) function_starts_ = function_starts(module.path);
    const std::uint64_t in_file = address - module.bias;
    const auto later = std::ranges::lower_bound(*function_starts_, in_file);
    if (later == function_starts_->begin()) return name_by_offset(module, address);
    return fmt::format("{}+{:#x}", cpptrace::prune_symbol(symbol), in_file - *std::prev(later));
  }

  std::optional<ModuleFile> file_;
  bool is_third_party_;
  std::optional<std::vector<std::uint64_t>> function_starts_;
  events::SourceLines source_lines_;
  std::map<std::uint64_t, std::vector<Frame>> frames_;  ///< by address in the file
};

struct StackResolver::State {
  ModuleFrames& frames_of(const HeapModel& model, const Module& module) {
    // With no build id, whether a file is the one that ran depends on when the process did.
    const std::int64_t started_at = module.build_id.empty() ? model.process().started_at : 0;
    const auto known = builds.find(std::tie(module.path, module.build_id, started_at));
    if (known != builds.end()) return known->second;
    return builds.try_emplace({module.path, module.build_id, started_at}, module).first->second;
  }

  std::mutex mutex;
  std::map<std::tuple<std::string, std::string, std::int64_t>, ModuleFrames, std::less<>> builds;
};

StackResolver::StackResolver() : state_{std::make_unique<State>()} {}

StackResolver::~StackResolver() = default;

std::optional<Frame> StackResolver::own_frame(const HeapModel& model, StackId stack) {
  const std::scoped_lock lock{state_->mutex};
  for (const std::uint64_t address : without_plumbing(model, model.stack(stack).returns)) {
    const Module* const module = module_with(model, address);
    if (module == nullptr) continue;
    ModuleFrames& known = state_->frames_of(model, *module);
    if (known.is_third_party()) continue;  // which saves reading its symbols
    const std::vector<Frame>& frames = known.at(model, *module, address);
    if (const auto own = std::ranges::find_if(frames, &Frame::is_users); own != frames.end()) return *own;
  }
  return std::nullopt;
}

std::vector<Frame> StackResolver::resolve(const HeapModel& model, StackId stack) {
  std::vector<Frame> result;
  const std::scoped_lock lock{state_->mutex};
  for (const std::uint64_t address : without_plumbing(model, model.stack(stack).returns)) {
    if (const Module* const module = module_with(model, address)) {
      std::ranges::copy(state_->frames_of(model, *module).at(model, *module, address), std::back_inserter(result));
    } else {
      result.push_back({.function = fmt::format("{:#x}", address)});
    }
  }
  const auto own = std::ranges::find_if(result, &Frame::is_users);
  if (own != result.end()) result.erase(result.begin(), own);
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

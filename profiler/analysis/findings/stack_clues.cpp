#include "analysis/findings/stack_clues.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/site.hpp"

namespace tidemark::recording {
namespace {

constexpr auto joining_calls = std::to_array<std::string_view>({"cat(", "concat", "stack(", "append(", "r_[", "c_["});

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

bool mentions_joining(std::string_view text) {
  return std::ranges::any_of(joining_calls, [&](std::string_view call) { return mentions(text, call); });
}

/// The libraries' frames inside the user's innermost one.
std::vector<const CallFrame*> library_frames(const HeapModel& model, OriginId origin) {
  std::vector<const CallFrame*> frames = python_stack(model, origin);
  frames.erase(std::ranges::find_if(frames, &CallFrame::is_users), frames.end());
  return frames;
}

}  // namespace

std::optional<bool> concatenates(const HeapModel& model, OriginId origin) {
  const std::vector<const CallFrame*> frames = library_frames(model, origin);
  for (const CallFrame* frame : frames) {
    if (mentions_joining(std::string{model.text(frame->function)} + "(")) return true;
  }
  // Transformers' cache joins its tensors in a method whose name does not say so.
  if (!frames.empty() && mentions(model.text(frames.front()->file), "cache_utils")) return true;
  const std::string source = site_of(model, origin).source;
  return source.empty() ? std::nullopt : std::optional{mentions_joining(source)};
}

bool user_concatenates(const HeapModel& model, OriginId origin) {
  return mentions_joining(site_of(model, origin).source);
}

bool is_comprehension(const HeapModel& model, OriginId origin) {
  const std::string source = site_of(model, origin).source;
  return mentions(source, " for ") && !mentions(source, ".append(");
}

bool is_in_generate(const HeapModel& model, OriginId origin) {
  return std::ranges::any_of(library_frames(model, origin),
                             [&](const CallFrame* frame) { return model.text(frame->function) == "generate"; });
}

bool is_in_numba(const HeapModel& model, OriginId origin) {
  return std::ranges::any_of(library_frames(model, origin),
                             [&](const CallFrame* frame) { return mentions(model.text(frame->file), "/numba/"); });
}

}  // namespace tidemark::recording

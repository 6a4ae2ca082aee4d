#include "tidemark/recording/site.hpp"

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/recording/stacks.hpp"

namespace tidemark::recording {
namespace {

/// A recording's texts may be very long and its scopes very deep, and every site has a copy of them.
constexpr std::size_t max_part_bytes = 1024;

std::string start_of(std::string_view text) {
  return text.size() <= max_part_bytes ? std::string{text} : fmt::format("{}...", text.substr(0, max_part_bytes));
}

std::string end_of(std::string_view text) {
  return text.size() <= max_part_bytes ? std::string{text}
                                       : fmt::format("...{}", text.substr(text.size() - max_part_bytes));
}

/// Leaves off outer scopes once it is too long to keep whole.
std::string scope_path(const HeapModel& model, ScopeId innermost) {
  std::vector<std::string_view> names;
  std::size_t bytes = 0;
  for (ScopeId id = innermost; id != ScopeId{} && bytes <= max_part_bytes + 1; id = model.scope(id).parent) {
    names.push_back(model.text(model.scope(id).name));
    bytes += names.back().size() + 1;
  }
  return fmt::to_string(fmt::join(names.rbegin(), names.rend(), "/"));
}

std::string_view source_of(const HeapModel& model, const Origin& origin) {
  for (const CallFrame* frame : python_stack(model, origin.id)) {
    if (frame->file == origin.file && frame->line == origin.line) return model.text(frame->source);
  }
  return {};
}

/// An origin that has no line of its own has that of its native stack.
Frame place_of(const HeapModel& model, const Origin& origin) {
  if (origin.file == TextId{} && origin.stack != StackId{}) {
    // Never destroyed, as a tool's other threads may still be at work while it exits.
    static auto& resolver = *new StackResolver;
    if (const std::optional<Frame> own = resolver.own_frame(model, origin.stack)) {
      return {start_of(own->function), end_of(own->file), own->line, own->source};
    }
  }
  return {start_of(model.text(origin.function)), end_of(model.text(origin.file)), origin.line,
          start_of(source_of(model, origin))};
}

}  // namespace

std::vector<const CallFrame*> python_stack(const HeapModel& model, OriginId origin) {
  std::vector<const CallFrame*> frames;
  for (FrameId id = model.origin(origin).frame; id != FrameId{} && frames.size() < max_python_frames;) {
    id = frames.emplace_back(&model.frame(id))->caller;
  }
  return frames;
}

Site site_of(const HeapModel& model, OriginId origin) {
  const Origin& ids = model.origin(origin);
  Frame place = place_of(model, ids);
  return {.label = start_of(model.text(ids.label)),
          .scopes = end_of(scope_path(model, ids.scope)),
          .file = std::move(place.file),
          .line = place.line,
          .function = std::move(place.function),
          .source = std::move(place.source)};
}

std::string short_place(const Site& site) {
  if (site.file.empty()) return site.function.empty() ? "unknown line" : site.function;
  const std::size_t slash = site.file.rfind('/');
  return fmt::format("{}:{}", slash == std::string::npos ? site.file : site.file.substr(slash + 1), site.line);
}

}  // namespace tidemark::recording

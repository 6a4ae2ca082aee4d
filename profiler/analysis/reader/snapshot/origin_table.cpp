#include "analysis/reader/snapshot/origin_table.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidemark::recording::snapshot {

OriginTable::OriginTable(const Snapshot& snapshot, std::span<const FrameTraits> traits, Define define)
    : snapshot_{snapshot},
      traits_{traits},
      define_{std::move(define)},
      stacks_(snapshot.stacks.size()),
      origins_(snapshot.stacks.size()) {}

TextId OriginTable::text(std::string_view text) {
  if (text.empty()) return {};
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  const auto id = static_cast<TextId>(texts_.size() + 1);
  define_(Text{id, std::string{text}});
  texts_.emplace(text, id);
  return id;
}

FrameId OriginTable::frame(FrameId caller, std::uint32_t place, bool is_users) {
  const auto [entry, is_new] = frames_.try_emplace({caller, place}, static_cast<FrameId>(frames_.size() + 1));
  if (is_new) {
    const SourceFrame& found = snapshot_.frames[place];
    define_(CallFrame{.id = entry->second,
                      .caller = caller,
                      .file = text(found.file),
                      .line = found.line,
                      .function = text(found.function),
                      .source = text(found.source),
                      .is_users = is_users});
  }
  return entry->second;
}

const OriginTable::StackEnds& OriginTable::stack(std::uint32_t place) {
  using enum FrameTraits::Author;
  std::optional<StackEnds>& known = stacks_[place];
  if (known) return *known;

  const std::vector<std::uint32_t>& frames = snapshot_.stacks[place];
  // Between Python's frames, the native ones are the interpreter and PyTorch's dispatcher, and would bury the rest.
  const bool has_python = std::ranges::any_of(frames, [&](std::uint32_t one) { return traits_[one].author != native; });
  StackEnds ends;
  bool has_users = false;
  bool is_users = true;
  for (std::size_t depth = frames.size(); depth-- > 0;) {
    const SourceFrame& found = snapshot_.frames[frames[depth]];
    const FrameTraits::Author author = traits_[frames[depth]].author;
    if (author == native && (has_python || found.function.empty())) continue;
    if (author != as_caller) is_users = author == user;
    ends.innermost = frame(ends.innermost, frames[depth], is_users);
    has_users = has_users || is_users;
    if (is_users || (has_python && !has_users)) ends.site = &found;
  }
  return known.emplace(ends);
}

OriginId OriginTable::origin(const Context& context, TextId default_label) {
  const auto [entry, is_new] = origins_[context.stack].try_emplace({context, default_label});
  if (!is_new) return entry->second;
  entry->second = static_cast<OriginId>(++origin_count_);

  const StackEnds& ends = stack(context.stack);
  const PrivatePool& pool = snapshot_.pools[context.pool];
  Origin made{.id = entry->second,
              .label = context.label == 0 ? default_label : text(snapshot_.labels[context.label]),
              .stream = text(context.stream == 0 ? "default" : fmt::format("stream {:#x}", context.stream)),
              .frame = ends.innermost,
              .category = context.category.value_or(Category::other),
              .pool = context.pool == 0 ? TextId{} : text(fmt::format("({}, {})", pool.capture, pool.number))};
  if (ends.site != nullptr) {
    made.file = text(ends.site->file);
    made.line = ends.site->line;
    made.function = text(ends.site->function);
  }
  define_(made);
  return made.id;
}

}  // namespace tidemark::recording::snapshot

#include "recorder/intern_table.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "recorder/modules.hpp"
#include "recorder/scope_paths.hpp"

namespace tidemark::events {
namespace {

template <class Id>
Id id_after(const auto& table) {
  return Id{static_cast<std::uint32_t>(table.size() + 1)};
}

}  // namespace

recording::TextId InternTable::intern(std::string_view text) {
  if (text.empty()) return {};
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  if (texts_.size() == max_texts) {
    texts_full_.send(max_texts, "texts in a recording", "new ones are recorded as empty");
    return {};
  }
  const auto id = id_after<recording::TextId>(texts_);
  if (!writer_.add(recording::Text{id, std::string{text}})) return {};
  return texts_[std::string{text}] = id;
}

recording::TextId InternTable::text(Label label) {
  if (const auto known = labels_.find(label); known != labels_.end()) return known->second;
  return labels_[label] = intern(label.text());
}

recording::ScopeId InternTable::scope(ScopePath path) {
  std::vector<ScopePath> undefined;  // the innermost first
  for (; path != ScopePath{} && !scopes_.contains(path); path = last_step(path).outer) undefined.push_back(path);

  recording::ScopeId outer = path != ScopePath{} ? scopes_.at(path) : recording::ScopeId{};
  for (; !undefined.empty(); undefined.pop_back()) {
    const auto id = id_after<recording::ScopeId>(scopes_);
    if (!writer_.add(recording::ScopeName{id, outer, text(last_step(undefined.back()).name)})) break;
    outer = scopes_[undefined.back()] = id;
  }
  return outer;
}

recording::FrameId InternTable::frame(FramePath path) {
  std::vector<FramePath> undefined;  // the innermost first
  for (; path != FramePath{} && !frames_.contains(path); path = frame_node(path).caller) undefined.push_back(path);

  recording::FrameId caller = path != FramePath{} ? frames_.at(path) : recording::FrameId{};
  for (; !undefined.empty(); undefined.pop_back()) {
    const auto& [file, function, line, is_users] = frame_node(undefined.back()).info;
    const auto id = id_after<recording::FrameId>(frames_);
    const recording::TextId source = intern(is_users ? source_lines_.line(file, line) : "");
    if (!writer_.add(recording::CallFrame{id, caller, intern(file), line, intern(function), source, is_users})) break;
    caller = frames_[undefined.back()] = id;
  }
  return caller;
}

InternTable::Site InternTable::site(FramePath path) {
  const FrameInfo& info = site_frame(path);
  return {intern(info.file), info.line, intern(info.function)};
}

InternTable::Site InternTable::site(std::source_location where) {
  if (const auto known = sites_.find(word_of(where)); known != sites_.end()) return known->second;
  const CallSite read = read_call_site(where);
  return sites_[word_of(where)] = {intern(read.file), read.line, intern(read.function)};
}

void InternTable::define_module(std::uint64_t address) {
  const auto has_it = [&](const recording::Module& module) { return module.begin <= address && address < module.end; };
  if (std::ranges::any_of(writer_.model().modules(), has_it)) return;
  if (std::optional<recording::Module> module = module_at(address)) writer_.add(std::move(*module));
}

recording::StackId InternTable::stack_id(std::span<const std::uint64_t> returns) {
  Returns key{returns.begin(), returns.end()};
  if (const auto known = stacks_.find(key); known != stacks_.end()) return known->second;
  if (stacks_.size() == max_stacks) {
    stacks_full_.send(max_stacks, "stacks in a recording", "new ones are left out");
    return {};
  }
  for (const std::uint64_t address : returns) define_module(address);
  const auto id = id_after<recording::StackId>(stacks_);
  if (!writer_.add(recording::Stack{id, key})) return {};
  return stacks_[std::move(key)] = id;
}

recording::OriginId InternTable::origin(const Origin& who, std::uint32_t thread, std::span<const std::uint64_t> stack) {
  const OriginKey key{.label = who.label,
                      .stream = who.stream,
                      .where = word_of(who.where),
                      .scope = who.scope,
                      .provenance = who.provenance,
                      .thread = thread,
                      .stack = stack.empty() ? recording::StackId{} : stack_id(stack)};
  const auto known = origins_.find(key);
  return known != origins_.end() ? known->second : define_origin(key, who.where);
}

[[gnu::noinline]] recording::OriginId InternTable::define_origin(OriginKey key, std::source_location where) {
  if (origin_count_ >= max_detailed_origins) {
    detailed_origins_full_.send(max_detailed_origins, "allocation sites with a thread and stack in a recording",
                                "new ones are recorded without those");
    key.thread = 0;
    key.stack = {};
    if (const auto known = origins_.find(key); known != origins_.end()) return known->second;
    if (origin_count_ >= max_origins) {
      origins_full_.send(max_origins, "allocation sites in a recording", "new ones are recorded as unknown");
      return {};
    }
  }
  const Attribution& attribution = attribution_of(key.provenance);
  const bool has_native_stack = attribution.native_stack != nullptr && origin_count_ < max_detailed_origins;
  Site place = site(where);
  if (place.file == recording::TextId{}) place = site(attribution.frames);
  const recording::OriginId id = add({.label = text(key.label),
                                      .scope = scope(key.scope),
                                      .file = place.file,
                                      .line = place.line,
                                      .function = place.function,
                                      .stream = text(key.stream),
                                      .thread = key.thread,
                                      .stack = has_native_stack ? stack_id(*attribution.native_stack) : key.stack,
                                      .frame = frame(attribution.frames),
                                      .category = attribution.category,
                                      .module = text(attribution.module),
                                      .pool = text(attribution.pool)});
  if (id != recording::OriginId{}) origins_[key] = id;
  return id;
}

recording::OriginId InternTable::add(recording::Origin origin) {
  origin.id = recording::OriginId{static_cast<std::uint32_t>(origin_count_ + 1)};
  if (!writer_.add(origin)) return {};
  ++origin_count_;
  return origin.id;
}

recording::OriginId InternTable::reclassified(recording::OriginId origin, Category category, Label module) {
  recording::Origin changed = writer_.model().origin(origin);
  const recording::TextId in_module = module != Label{} ? text(module) : changed.module;
  if (changed.category == category && changed.module == in_module) return origin;
  const std::tuple key{origin, category, in_module};
  if (const auto known = reclassified_.find(key); known != reclassified_.end()) return known->second;
  if (origin_count_ >= max_detailed_origins) return origin;
  changed.category = category;
  changed.module = in_module;
  const recording::OriginId id = add(changed);
  return id != recording::OriginId{} ? reclassified_[key] = id : origin;
}

}  // namespace tidemark::events

#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {

/// Whether `id` is the next of its sort, and not one of the `count` that are defined. Throws InvalidInput if it is
/// neither, or if there would be more than `limit`.
bool is_next_id(std::uint32_t id, std::size_t count, std::size_t limit, const char* sorts);

/// The definitions of one sort, by id.
template <class Definition>
class DefinitionTable {
 public:
  using Id = decltype(Definition::id);

  const Definition& operator[](Id id) const noexcept {
    return index_of(id) < entries_.size() ? entries_[index_of(id)] : empty;
  }
  std::span<const Definition> all() const noexcept { return entries_; }

  /// 0 passes.
  void require(Id id, const char* sort) const {
    if (static_cast<std::size_t>(id) > entries_.size()) throw_undefined(sort, static_cast<std::uint32_t>(id));
  }

  bool is_next(Id id, std::size_t limit, const char* sorts) const {
    return is_next_id(static_cast<std::uint32_t>(id), entries_.size(), limit, sorts);
  }
  void add(const Definition& definition) { entries_.push_back(definition); }

 private:
  static inline const Definition empty{};

  std::vector<Definition> entries_;
};

/// What other events refer to by id, apart from heaps.
class Definitions {
 public:
  void apply(const Process& given);
  void apply(const Text& text);
  void apply(const ScopeName& scope);
  void apply(const Module& module);
  void apply(const Stack& stack);
  void apply(const CallFrame& frame);
  void apply(const Origin& origin);
  void apply(const Series& one);
  void describe(const Describe& emit) const;
  std::size_t memory_bytes() const noexcept;

  /// Throws InvalidInput unless each is defined or 0.
  void require(auto... ids) const { (require_one(ids), ...); }

  Process process;
  DefinitionTable<Text> texts;
  DefinitionTable<ScopeName> scopes;
  DefinitionTable<Stack> stacks;
  DefinitionTable<CallFrame> frames;
  DefinitionTable<Origin> origins;
  DefinitionTable<Series> series;
  std::vector<Module> modules;  ///< in order of `begin`

 private:
  void require_one(TextId id) const { texts.require(id, "text"); }
  void require_one(ScopeId id) const { scopes.require(id, "scope"); }
  void require_one(StackId id) const { stacks.require(id, "stack"); }
  void require_one(FrameId id) const { frames.require(id, "frame"); }
  void require_one(OriginId id) const { origins.require(id, "origin"); }

  /// Counts the contents of a definition's texts and lists, less those of one that it replaces.
  void charge(std::size_t bytes, std::size_t replaced = 0);

  std::size_t bytes_ = 0;
};

}  // namespace tidemark::recording

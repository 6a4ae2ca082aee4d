#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/events.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/limit_notice.hpp"

#include "base/hash.hpp"
#include "recorder/event_writer.hpp"
#include "recorder/source_lines.hpp"

namespace tidemark::events {

/// Interns texts, scopes, stacks, frames and origins: gives each an id, and writes its definition to the EventWriter
/// before the id's first use.
///
/// The tables are bounded. Past `max_detailed_origins`, new origins lose their stack and thread. Past `max_origins`,
/// they are recorded as unknown.
class InternTable {
 public:
  static constexpr std::size_t max_texts = 1 << 18;
  static constexpr std::size_t max_stacks = 1 << 16;
  static constexpr std::size_t max_detailed_origins = 1 << 18;
  static constexpr std::size_t max_origins = 1 << 19;

  explicit InternTable(EventWriter& writer) : writer_{writer} {}

  recording::TextId text(Label label);
  recording::OriginId origin(const Origin& who, std::uint32_t thread = 0, std::span<const std::uint64_t> stack = {});
  /// The same origin with another category, and another module if one is given. Past the limit it is unchanged.
  recording::OriginId reclassified(recording::OriginId origin, Category category, Label module);

 private:
  struct Site {
    recording::TextId file{};
    std::uint32_t line = 0;
    recording::TextId function{};
  };

  struct OriginKey {
    Label label;
    Label stream;
    std::uint64_t where;
    ScopePath scope;
    Provenance provenance;
    std::uint32_t thread;
    recording::StackId stack;

    bool operator==(const OriginKey&) const = default;
  };

  struct KeyHash {
    std::size_t operator()(const OriginKey& key) const noexcept {
      return hash_of(key.label, key.stream, key.where, key.scope, key.provenance, key.thread, key.stack);
    }
  };

  using Returns = std::vector<std::uint64_t>;

  recording::TextId intern(std::string_view text);
  recording::ScopeId scope(ScopePath path);
  recording::FrameId frame(FramePath path);
  Site site(std::source_location where);
  /// The innermost frame that is the user's own, or else the innermost of all.
  Site site(FramePath path);
  /// Gives the origin the next id. 0 if the model has no room.
  recording::OriginId add(recording::Origin origin);
  recording::StackId stack_id(std::span<const std::uint64_t> returns);
  void define_module(std::uint64_t address);
  recording::OriginId define_origin(OriginKey key, std::source_location where);

  EventWriter& writer_;
  std::map<std::string, recording::TextId, std::less<>> texts_;
  tsl::robin_map<Label, recording::TextId, WordHash> labels_;
  tsl::robin_map<ScopePath, recording::ScopeId, WordHash> scopes_;
  tsl::robin_map<FramePath, recording::FrameId, WordHash> frames_;
  SourceLines source_lines_;
  tsl::robin_map<std::uint64_t, Site, WordHash> sites_;
  std::map<Returns, recording::StackId> stacks_;
  tsl::robin_map<OriginKey, recording::OriginId, KeyHash> origins_;
  std::map<std::tuple<recording::OriginId, Category, recording::TextId>, recording::OriginId> reclassified_;
  std::size_t origin_count_ = 0;
  LimitNotice texts_full_;
  LimitNotice stacks_full_;
  LimitNotice detailed_origins_full_;
  LimitNotice origins_full_;
};

}  // namespace tidemark::events

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/events.hpp"
#include "tidemark/limit_notice.hpp"

#include "base/hash.hpp"
#include "recorder/event_writer.hpp"

namespace tidemark::events {

/// Interns texts, scopes, stacks and origins: gives each an id, and writes its definition to the EventWriter before the
/// id's first use.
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
    std::uint32_t thread;
    recording::StackId stack;

    bool operator==(const OriginKey&) const = default;
  };

  struct KeyHash {
    std::size_t operator()(const OriginKey& key) const noexcept {
      return hash_of(key.label, key.stream, key.where, key.scope, key.thread, key.stack);
    }
  };

  using Returns = std::vector<std::uint64_t>;

  recording::TextId intern(std::string_view text);
  recording::ScopeId scope(ScopePath path);
  Site site(std::source_location where);
  recording::StackId stack_id(std::span<const std::uint64_t> returns);
  void define_module(std::uint64_t address);
  recording::OriginId define_origin(OriginKey key, std::source_location where);

  EventWriter& writer_;
  std::map<std::string, recording::TextId, std::less<>> texts_;
  tsl::robin_map<Label, recording::TextId, WordHash> labels_;
  tsl::robin_map<ScopePath, recording::ScopeId, WordHash> scopes_;
  tsl::robin_map<std::uint64_t, Site, WordHash> sites_;
  std::map<Returns, recording::StackId> stacks_;
  tsl::robin_map<OriginKey, recording::OriginId, KeyHash> origins_;
  LimitNotice texts_full_;
  LimitNotice stacks_full_;
  LimitNotice detailed_origins_full_;
  LimitNotice origins_full_;
};

}  // namespace tidemark::events

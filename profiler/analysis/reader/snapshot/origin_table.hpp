#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/reader/snapshot/frame_rules.hpp"
#include "analysis/reader/snapshot/snapshot.hpp"

namespace tidemark::recording::snapshot {

/// Gives ids to a snapshot's texts, stacks and contexts, and defines each when it is first asked for. It refers to the
/// snapshot and to its frames' traits.
class OriginTable {
 public:
  using Define = std::function<void(Event::Body)>;

  OriginTable(const Snapshot& snapshot, std::span<const FrameTraits> traits, Define define);

  TextId text(std::string_view text);
  /// `default_label` is for a context that has no label of its own.
  OriginId origin(const Context& context, TextId default_label = {});

 private:
  struct StackEnds {
    FrameId innermost{};
    const SourceFrame* site = nullptr;  ///< the innermost of the user's own, or failing that of Python's
  };

  const StackEnds& stack(std::uint32_t place);
  FrameId frame(FrameId caller, std::uint32_t place, bool is_users);

  const Snapshot& snapshot_;
  std::span<const FrameTraits> traits_;
  Define define_;
  std::map<std::string, TextId, std::less<>> texts_;
  std::map<std::pair<FrameId, std::uint32_t>, FrameId> frames_;
  std::vector<std::optional<StackEnds>> stacks_;
  /// For each stack. Few have more than one.
  std::vector<std::map<std::pair<Context, TextId>, OriginId>> origins_;
  std::uint32_t origin_count_ = 0;
};

}  // namespace tidemark::recording::snapshot

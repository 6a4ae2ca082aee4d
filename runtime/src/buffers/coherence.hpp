#pragma once

#include <cstdint>

#include "tidemark/access.hpp"

namespace tidemark::detail {

enum class Side : std::uint8_t { host, device };

constexpr Side opposite(Side side) { return side == Side::host ? Side::device : Side::host; }

/// The state machine that tracks which sides of a buffer are *current*, that is, hold its latest contents. It has all
/// the rules of coherence, and touches no memory.
///
/// A side becomes current in two ways only: it is written, or it is prepared as `need` prescribed.
class Coherence {
 public:
  enum class State : std::uint8_t { unwritten, zeros, host, device, both };

  /// What must happen to a side before an access.
  enum class Need : std::uint8_t {
    nothing,
    fetch,       ///< a copy from the other side
    clear,       ///< a fill with zeros
    impossible,  ///< there is nothing to read
  };

  explicit constexpr Coherence(State state) : state_{state} {}

  constexpr State state() const { return state_; }
  constexpr bool current(Side side) const { return state_ == State::both || state_ == only(side); }
  constexpr bool has_copy() const { return current(Side::host) || current(Side::device); }

  /// What must happen to `side` before an access. `whole` is whether the access covers every element.
  constexpr Need need(Side side, Intent intent, bool whole) const {
    if (current(side) || (intent == Intent::overwrite && whole)) return Need::nothing;
    if (state_ == State::zeros) return Need::clear;
    if (state_ == State::unwritten) return intent == Intent::read ? Need::impossible : Need::nothing;
    return Need::fetch;
  }

  /// Call it once the fetch or the fill that `need` asked for has been queued.
  constexpr void prepared(Side side) { state_ = current(opposite(side)) ? State::both : only(side); }
  constexpr void written(Side side) { state_ = only(side); }

  /// Whether a side's memory can be freed without losing the contents.
  constexpr bool can_drop(Side side) const { return state_ != only(side); }
  constexpr void dropped(Side side) {
    if (state_ == State::both) state_ = only(opposite(side));
  }

 private:
  static constexpr State only(Side side) { return side == Side::host ? State::host : State::device; }

  State state_;
};

}  // namespace tidemark::detail

#pragma once

#include <cstdint>

#include "tidemark/access.hpp"

namespace tidemark::detail {

enum class Side : std::uint8_t { host, device };

constexpr Side opposite(Side side) { return side == Side::host ? Side::device : Side::host; }

/// Which sides of a buffer hold its contents. These are all the rules of coherence; they know nothing of memory.
///
/// A side becomes current only by being prepared as `need` said, or by being written.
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

  /// `whole` is whether the access reaches every element.
  constexpr Need need(Side side, Intent intent, bool whole) const {
    if (current(side) || (intent == Intent::overwrite && whole)) return Need::nothing;
    if (state_ == State::zeros) return Need::clear;
    if (state_ == State::unwritten) return intent == Intent::read ? Need::impossible : Need::nothing;
    return Need::fetch;
  }

  /// The fetch or fill has been queued.
  constexpr void prepared(Side side) { state_ = current(opposite(side)) ? State::both : only(side); }
  constexpr void written(Side side) { state_ = only(side); }

  /// Whether a side's memory can go without a copy.
  constexpr bool can_drop(Side side) const { return state_ != only(side); }
  constexpr void dropped(Side side) {
    if (state_ == State::both) state_ = only(opposite(side));
  }

 private:
  static constexpr State only(Side side) { return side == Side::host ? State::host : State::device; }

  State state_;
};

}  // namespace tidemark::detail

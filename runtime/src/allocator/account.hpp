#pragma once

#include <cstddef>
#include <cstdint>

#include "placement/piece.hpp"

namespace tidemark::detail {

/// What has happened to the blocks of one heap. The heap's lock guards it, so counting costs no atomic instruction.
struct Account {
  std::size_t requested = 0;
  std::size_t padding = 0;
  std::size_t pending = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t frees = 0;

  void admit(const Piece& block) {
    requested += block.tenant.requested;
    padding += block.size - block.tenant.requested;
  }

  void dismiss(const Piece& block) {
    requested -= block.tenant.requested;
    padding -= block.size - block.tenant.requested;
    ++frees;
  }

  Account& operator+=(const Account& other) {
    requested += other.requested;
    padding += other.padding;
    pending += other.pending;
    hits += other.hits;
    misses += other.misses;
    frees += other.frees;
    return *this;
  }
};

}  // namespace tidemark::detail

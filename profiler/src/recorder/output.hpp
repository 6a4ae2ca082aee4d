#pragma once

#include <cstdint>

#include "tidemark/recording/format.hpp"

namespace tidemark::events {

/// A destination for chunks: a file or a viewer. Only the recorder's thread writes to an output, and a write does not
/// wait for a reader.
class Output {
 public:
  explicit Output(bool with_stacks) : with_stacks_{with_stacks} {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  bool with_stacks() const { return with_stacks_; }
  /// Whether this output has received a checkpoint and every event since.
  bool is_following() const { return state_ == State::following; }
  bool is_closed() const { return state_ == State::closed; }

  virtual bool wants_checkpoint() const = 0;
  /// Passes a chunk on if the output is following. The start of a checkpoint makes a waiting output follow.
  void write(const recording::Chunk& chunk) {
    if (chunk.kind == recording::ChunkKind::checkpoint_start && !is_closed()) state_ = State::following;
    if (is_following()) put(chunk);
  }
  void close() { state_ = State::closed; }

 protected:
  /// Discards events until the next checkpoint.
  void fall_behind() { state_ = State::waiting; }

 private:
  enum class State : std::uint8_t { waiting, following, closed };

  virtual void put(const recording::Chunk& chunk) = 0;

  bool with_stacks_;
  State state_ = State::waiting;
};

}  // namespace tidemark::events

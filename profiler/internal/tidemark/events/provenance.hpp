#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/category.hpp"
#include "tidemark/events.hpp"

// What lies behind a Provenance: an interpreter's stack, and what a framework says the memory is for.
//
// The tables belong to the process and only grow, so a handle is valid for ever and costs a block four bytes. All
// functions are thread-safe, and may be called under an allocator's lock.
namespace tidemark::events {

/// A stack, named by its innermost frame in a tree whose nodes point to their callers. 0 is the empty stack.
enum class FramePath : std::uint32_t {};

struct FrameInfo {
  std::string_view file;
  std::string_view function;
  std::uint32_t line = 0;
  bool is_users = false;  ///< whether the program's author wrote it, as opposed to a library or a compiler
};

struct FrameNode {
  FrameInfo info;  ///< its texts last as long as the process
  FramePath caller{};
  FramePath users{};  ///< the innermost frame of the user's own, which may be this one; 0 if there is none
};

inline constexpr std::size_t max_frame_paths = std::size_t{1} << 18;

/// The stack of `caller` with one more frame. It takes a lock and compares texts, so cache the result. Once the tree is
/// full, a diagnostic says so and new stacks keep only their innermost frames.
TIDEMARK_API FramePath extend_frames(FramePath caller, const FrameInfo& frame);
/// Takes no lock.
TIDEMARK_API const FrameNode& frame_node(FramePath path) noexcept;

/// The frame that stands for a stack: the user's innermost, or else the innermost. Its line is 0 for the empty stack.
inline const FrameInfo& site_frame(FramePath path) noexcept {
  const FramePath users = frame_node(path).users;
  return frame_node(users != FramePath{} ? users : path).info;
}

/// Says that a line of generated code was compiled from the frames in `source`, the outermost first. A stack that is
/// extended with that line afterwards gets those frames too, as its callees.
TIDEMARK_API void map_generated_line(std::string_view file, std::uint32_t line, std::span<const FrameInfo> source);

/// Return addresses, the innermost first.
using NativeStack = std::vector<std::uint64_t>;

inline constexpr std::size_t max_native_stacks = std::size_t{1} << 15;

/// The process's one copy of this stack. It takes a lock, so cache the result. Once the table is half full, a
/// diagnostic says so and new stacks keep only their innermost frames. Null if it is full, or the stack is empty.
TIDEMARK_API const NativeStack* intern_stack(std::span<const std::uint64_t> returns);

struct Attribution {
  FramePath frames{};
  Category category{};
  Label module;                               ///< the path of a model's module, as in "Llama.layers.3.mlp"
  Label pool;                                 ///< the framework's private pool that the block is in, if any
  const NativeStack* native_stack = nullptr;  ///< from `intern_stack`

  bool operator==(const Attribution&) const = default;
};

inline constexpr std::size_t max_provenances = std::size_t{1} << 18;

/// Takes a lock only if the attribution is new. Once the table is full, a diagnostic says so and a new attribution
/// loses its module, or failing that everything.
TIDEMARK_API Provenance intern(const Attribution& attribution) noexcept;
/// Takes no lock.
TIDEMARK_API const Attribution& attribution_of(Provenance provenance) noexcept;

/// Replaces what `current_provenance` calls. The provider runs on the program's threads under allocators' locks, so it
/// must not wait for an interpreter's lock. It must stay loaded until the process exits.
TIDEMARK_API void set_provenance_provider(ProvenanceProvider provider) noexcept;

}  // namespace tidemark::events

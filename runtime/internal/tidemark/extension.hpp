#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <span>

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/checks.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/runtime_ref.hpp"

// What tidemark::ops needs of the runtime. Nothing here is timed, as it is all part of an op that is.
namespace tidemark::detail {

/// What the layer above keeps with a runtime or a stream, each of which has room for one. A forked child leaks it.
class Extension {
 public:
  Extension() = default;
  Extension(const Extension&) = delete;
  Extension& operator=(const Extension&) = delete;
  virtual ~Extension() = default;
};

/// Made on first use. The Runtime shares it, but buffers do not, so it may hold some.
TIDEMARK_API std::shared_ptr<Extension> runtime_extension(const RuntimeRef& runtime,
                                                          std::shared_ptr<Extension> (*make)(const RuntimeRef&));

/// Made on first use, and destroyed with the last copy of the stream, while its handle is still valid. So it must not
/// keep a copy. Throws InvalidInput for a bare stream.
TIDEMARK_API Extension& stream_extension(const Stream& stream, std::unique_ptr<Extension> (*make)(const Stream&));

TIDEMARK_API Label device_name(const Stream& stream) noexcept;

/// Whether the stream is being captured, or has a capture scope.
TIDEMARK_API bool is_capturing(const Stream& stream);

/// Those of the device's pool.
TIDEMARK_API PoolStats pool_stats(const Stream& stream);

struct CheckSettings {
  LocalityMode locality;
  bool finite;
};
TIDEMARK_API CheckSettings check_settings(const Stream& stream) noexcept;

/// As check_locality, but bytes that are not usable throw in every mode but `off`.
TIDEMARK_API void require_locality(const void* pointer, std::size_t bytes, const Stream& stream,
                                   std::source_location where);

/// Whether both are views of one array.
TIDEMARK_API bool same_array(const AnyBuffer& a, const AnyBuffer& b) noexcept;

/// Whether the buffer can stand in for a new one on `stream`: no other handle or access reaches its array, it may be
/// written, and it lives as long as a new one would.
TIDEMARK_API bool is_spare(const AnyBuffer& buffer, const Stream& stream);

struct NewBuffer {
  AnyBuffer buffer;
  Access<std::byte> access;
};
/// Makes a buffer, and opens it for overwriting. `is_captured` is what `is_capturing` says of the stream.
TIDEMARK_API NewBuffer open_new_buffer(const Stream& stream, bool is_captured, ElementType type, std::size_t size,
                                       const BufferOptions& options);

/// Accesses to several buffers on one stream. They open in an order that is the same in every thread, so two of these
/// never wait for each other. If one of the buffers cannot be used, no other has lost its contents.
class TIDEMARK_API JointAccess {
 public:
  struct Part {
    const AnyBuffer* buffer;  ///< not empty
    Intent intent;
    bool reads;       ///< whether it is an error if nothing was ever written to the buffer
    std::byte* data;  ///< set by the constructor
    std::uint64_t ticket;
  };

  /// The parts and their buffers must outlive it.
  JointAccess(std::span<Part> parts, const Stream& stream, std::source_location where);
  JointAccess(const JointAccess&) = delete;
  JointAccess& operator=(const JointAccess&) = delete;
  ~JointAccess() { close(); }

  /// What `is_capturing` said of the stream.
  bool is_captured() const noexcept { return is_captured_; }

 private:
  /// Closes the first `opened` parts again, and opens them all in the order that rules out a deadlock.
  [[gnu::noinline]] void open_in_turn(std::size_t opened, const Stream& stream, std::source_location where);
  void close() noexcept;

  std::span<Part> parts_;
  bool is_captured_;
};

}  // namespace tidemark::detail

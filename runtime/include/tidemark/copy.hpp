#pragma once

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/compressed_buffer.hpp"

// Copying between plain and compressed buffers, in all four ways. Both must hold the same type and number of elements,
// counting a compressed buffer's original ones. Bad input throws InvalidInput and leaves the destination as it was.
// If the driver refuses the copy itself, with SystemError, the destination's contents are unspecified.
namespace tidemark {

/// The two may be views of one buffer, and may overlap. On a stream the bytes stay on the device, and the host does not
/// wait; only overlapping views then need a temporary.
TIDEMARK_API void copy(const AnyBuffer& from, const AnyBuffer& to, Place place = host);

/// Decodes.
TIDEMARK_API void copy(const CompressedBuffer& from, const AnyBuffer& to);

/// Encodes with the destination's codec. The new payload has the old one's runtime and label, and is in no workspace.
TIDEMARK_API void copy(const AnyBuffer& from, CompressedBuffer& to);

/// The same, after decoding. If the codecs are the same, the payload is copied as it is.
TIDEMARK_API void copy(const CompressedBuffer& from, CompressedBuffer& to);

}  // namespace tidemark

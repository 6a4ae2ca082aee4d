#include "tensor/imported_memory.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/extension.hpp"
#include "tidemark/units.hpp"

namespace tidemark::ops::detail {

ImportedMemory::~ImportedMemory() {
  if (!birth_.is_current()) return;
  try {
    if (RuntimeRef{stream_}.device().is_capturing(stream_.handle())) {
      diagnose("an imported tensor is never given back, as waiting for its stream would have broken a graph capture");
      return;
    }
    stream_.synchronize();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The context has failed, or the driver has shut down at exit. Either way nothing is running any more.
  }
  give_back_();
}

std::optional<std::string> ImportedMemory::why_unusable(const Stream& stream, bool writes) const {
  using tidemark::detail::device_name;
  if (stream.handle() != stream_.handle() || device_name(stream) != device_name(stream_)) {
    return fmt::format("was imported for the stream {}, and not for {}: clone it there first", quote(stream_.name()),
                       quote(stream.name()));
  }
  if (writes && sharing_ == Sharing::read_only) return "was imported read-only";
  return std::nullopt;
}

}  // namespace tidemark::ops::detail

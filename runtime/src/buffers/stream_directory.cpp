#include "buffers/stream_directory.hpp"

#include <algorithm>
#include <mutex>

#include "buffers/stream_state.hpp"

namespace tidemark::detail {

void StreamDirectory::add(const std::shared_ptr<StreamState>& stream) {
  Bucket& bucket = bucket_of(stream->handle);
  const std::scoped_lock lock{bucket.lock};
  std::erase_if(bucket.entries, [&](const Entry& entry) { return entry.handle == stream->handle; });
  bucket.entries.push_back({stream->handle, stream.get(), stream});
  if (stream->ownership == StreamState::Ownership::owned && bucket.made_handle == no_handle) {
    bucket.made = stream.get();
    bucket.made_handle = stream->handle;
  }
}

void StreamDirectory::remove(const StreamState& stream) noexcept {
  Bucket& bucket = bucket_of(stream.handle);
  const std::scoped_lock lock{bucket.lock};
  std::erase_if(bucket.entries, [&](const Entry& entry) { return entry.address == &stream; });
  if (bucket.made == &stream) bucket.made_handle = no_handle;
}

std::shared_ptr<StreamState> StreamDirectory::find(StreamHandle handle) {
  Bucket& bucket = bucket_of(handle);
  const std::scoped_lock lock{bucket.lock};
  const auto entry = std::ranges::find(bucket.entries, handle, &Entry::handle);
  return entry != bucket.entries.end() ? entry->stream.lock() : nullptr;
}

}  // namespace tidemark::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tidemark/workspace.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {

using testing::HasSubstr;

using Sizing = WorkspacePolicy::Sizing;
using Learning = WorkspacePolicy::Learning;
using Overflow = WorkspacePolicy::Overflow;
using Reset = WorkspacePolicy::Reset;
using Mirroring = WorkspacePolicy::Mirroring;

using Bytes = Buffer<std::uint8_t>;

/// The simulator objects to any reuse that is not ordered, so most tests only have to touch what they are given.
class Workspaces : public Simulated {
 protected:
  /// Raw device bytes with a kernel queued on them.
  void* use_raw(const WorkspaceScope& scope, const Stream& stream, std::size_t bytes) {
    void* data = scope.allocate(bytes);
    device->launch(stream.handle(), data, bytes);
    return data;
  }

  /// Raw host bytes that the host has written, with a kernel queued that reads them.
  void* stage(const WorkspaceScope& scope, const Stream& stream, std::size_t bytes) {
    void* data = scope.allocate_host(bytes);
    device->host_access(data, bytes);
    device->launch(stream.handle(), data, bytes, Access::read);
    return data;
  }

  /// Queues a kernel that writes the buffer, and returns where.
  void* use(const Bytes& buffer, const Stream& stream) {
    const auto access = buffer.overwrite(stream);
    device->launch(stream.handle(), access.data(), access.size());
    return access.data();
  }

  void cycle(const Workspace& workspace, const Stream& stream, std::size_t bytes) {
    use_raw(workspace.enter(stream), stream, bytes);
  }

  static std::string why_unusable(const Bytes& buffer) {
    return message_of<InvalidInput>([&] { return buffer.overwrite(host); });
  }
};

}  // namespace tidemark::test

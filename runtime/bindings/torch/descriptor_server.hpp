#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

// Hands file descriptors to other processes of the same user, over an abstract Unix socket. A page of GPU memory can
// leave its process only as a descriptor.
namespace tidemark::pytorch {

/// Lets another process ask a server for the descriptors of one key. It is plain bytes.
struct Ticket {
  std::uint64_t server = 0;  ///< names the socket
  std::array<std::uint64_t, 2> secret{};
  std::uint64_t key = 0;
};

/// The descriptor is only lent for the call. `bytes` is the size of what it stands for.
using DescriptorSink = std::function<void(int descriptor, std::size_t bytes)>;
using DescriptorSource = std::function<void(std::uint64_t key, const DescriptorSink& send)>;

/// Starts a thread that answers with `source` until the process exits, and returns a ticket with no key. The message of
/// anything that `source` throws goes to the asker. Throws SystemError.
Ticket serve_descriptors(DescriptorSource source);

/// Blocks until `receive` has had all the ticket's descriptors. Throws SystemError.
void fetch_descriptors(const Ticket& ticket, const DescriptorSink& receive);

}  // namespace tidemark::pytorch

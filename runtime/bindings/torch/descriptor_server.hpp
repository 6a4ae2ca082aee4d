#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>

// Hands file descriptors to other processes of the same user, over a Unix socket. A page of GPU memory can leave its
// process only as a descriptor.
namespace tidemark::pytorch {

/// Says to a server which descriptors are wanted.
using DescriptorKey = std::array<std::uint64_t, 2>;

/// Lets another process ask a server for the descriptors of one key. It is plain bytes.
struct Ticket {
  std::uint64_t server = 0;
  std::array<std::uint64_t, 2> secret{};
  DescriptorKey key{};

  /// It is in /dev/shm, where PyTorch counts the references to a sent tensor. So whoever can receive a tensor from
  /// PyTorch can reach it, even from another container.
  std::filesystem::path socket() const;
};

/// The descriptor is only lent for the call. `bytes` is the size of what it stands for.
using DescriptorSink = std::function<void(int descriptor, std::size_t bytes)>;
using DescriptorSource = std::function<void(const DescriptorKey& key, const DescriptorSink& send)>;

/// Starts a thread that answers with `source`, and returns a ticket with no key. The message of anything that `source`
/// throws goes to the asker. The socket is removed when the process exits. Throws SystemError.
Ticket serve_descriptors(DescriptorSource source);

/// Blocks until `receive` has had all the ticket's descriptors. Throws SystemError, also if the server is silent for
/// as long as `timeout`.
void fetch_descriptors(const Ticket& ticket, const DescriptorSink& receive,
                       std::chrono::microseconds timeout = std::chrono::minutes{2});

}  // namespace tidemark::pytorch

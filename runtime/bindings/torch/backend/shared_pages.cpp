#include "bindings/torch/backend/shared_pages.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/posix.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/descriptor_server.hpp"

namespace tidemark::pytorch {
namespace {

/// Its first byte is a version that PyTorch refuses. The Python package knows it too.
constexpr std::string_view pages_mark = "\x7fTidemark";
constexpr int posix_descriptor = 1;  // CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
constexpr int buffer_id = 7;         // CU_POINTER_ATTRIBUTE_BUFFER_ID
constexpr int relaxed_capture = 2;   // CU_STREAM_CAPTURE_MODE_RELAXED
using IpcHandle = std::array<char, 64>;

/// What follows the mark in a handle. All blocks on the same pages have the same one, so a receiver maps those once.
struct PagesHandle {
  Ticket ticket;  ///< the key is where the pages begin and end
  /// The driver numbers its mappings. This tells the pages from others that once had their addresses.
  std::uint64_t newest_mapping = 0;
};

/// CUmemAccessDesc.
struct PageAccess {
  int location_type = 1;  // a device
  int device = 0;
  int flags = 3;  // to read and write
};

template <class... Parameters>
int try_driver(const char* name, Parameters... arguments) {
  return find_symbol(abi::Symbol<int(Parameters...)>{name}, "libcuda.so.1")(arguments...);
}

template <class... Parameters>
void call_driver(const char* name, Parameters... arguments) {
  if (const int status = try_driver(name, arguments...); status != 0)
    throw SystemError{fmt::format("{} failed with error {}", name, status)};
}

/// The page or the segment that has the address.
std::span<std::byte> mapping_at(std::byte* address) {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  call_driver("cuMemGetAddressRange_v2", &start, &bytes, address);
  return {start, bytes};
}

std::vector<std::span<std::byte>> mappings_between(std::byte* begin, const std::byte* end) {
  std::vector<std::span<std::byte>> mappings;
  for (std::byte* next = begin; next < end; next = std::to_address(mappings.back().end()))
    mappings.push_back(mapping_at(next));
  return mappings;
}

void export_page(Device& device, std::span<std::byte> mapping, const DescriptorSink& send) {
  Page page{.bytes = mapping.size()};
  call_driver("cuMemRetainAllocationHandle", &page.handle, mapping.data());
  const auto release = [&](const Page* retained) { device.destroy_page(*retained); };
  const std::unique_ptr<Page, decltype(release)> retained{&page, release};

  int descriptor = -1;
  call_driver("cuMemExportToShareableHandle", &descriptor, page.handle, posix_descriptor, std::uint64_t{0});
  send(events::Descriptor{descriptor}.get(), page.bytes);
}

/// PyTorch keeps a block that it has sent alive until the receiver is done with it.
void export_pages(const DescriptorKey& key, const DescriptorSink& send) {
  auto* const begin = reinterpret_cast<std::byte*>(key[0]);
  const Gpu* gpu = Backend::get().is_running() ? Backend::get().owner_of(begin) : nullptr;
  if (gpu == nullptr) throw SystemError{"the sender no longer has it"};

  const std::shared_ptr<Device> device = open_device(name_of_gpu(gpu->index));
  const DeviceBinding binding{device};
  // Otherwise this thread's calls could break a capture on any other.
  int mode = relaxed_capture;
  call_driver("cuThreadExchangeStreamCaptureMode", &mode);
  for (const std::span<std::byte> mapping : mappings_between(begin, reinterpret_cast<std::byte*>(key[1])))
    export_page(*device, mapping, send);
}

/// Another process's pages, side by side at an address of this one.
class ImportedPages {
 public:
  explicit ImportedPages(std::shared_ptr<Device> device) : device_{std::move(device)} {}
  ImportedPages(const ImportedPages&) = delete;
  ImportedPages& operator=(const ImportedPages&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
  ~ImportedPages() {
    if (!birth_.is_current() || Backend::get().is_exiting()) return;
    try {
      unmap();
    } catch (const DriverShutDown&) {
      return;
    } catch (const Error& error) {
      diagnose(fmt::format("a received tensor stays mapped: {}", error.what()));
      return;
    }
    if (start_ != nullptr) device_->release_range(start_, total_bytes(pages_));
    for (const Page& page : pages_) device_->destroy_page(page);
  }

  void import(int descriptor, std::size_t bytes) {
    Page page{.bytes = bytes};
    call_driver("cuMemImportFromShareableHandle", &page.handle, static_cast<std::uintptr_t>(descriptor),
                posix_descriptor);
    pages_.push_back(page);
  }

  std::byte* map() {
    start_ = device_->reserve_range(total_bytes(pages_));
    device_->map(start_, pages_);
    is_mapped_ = true;
    open_to_peers();
    return start_;
  }

 private:
  /// PyTorch enables peer access only once for a pair of GPUs, which may have been before this process received
  /// anything. The driver refuses each GPU that cannot reach the pages.
  void open_to_peers() const {
    int count = 0;
    call_driver("cuDeviceGetCount", &count);
    for (PageAccess access; access.device < count; ++access.device)
      try_driver("cuMemSetAccess", start_, total_bytes(pages_), &access, std::size_t{1});
  }

  /// It waits for the device, as closing a handle of CUDA IPC does.
  void unmap() {
    if (!is_mapped_) return;
    const DeviceBinding binding{device_};
    call_driver("cuCtxSynchronize");
    device_->unmap(start_, total_bytes(pages_));
  }

  const BirthProcess birth_;
  std::shared_ptr<Device> device_;
  std::vector<Page> pages_;
  std::byte* start_ = nullptr;
  bool is_mapped_ = false;
};

std::shared_ptr<void> import_pages(std::shared_ptr<Device> device, const Ticket& ticket) {
  const DeviceBinding binding{device};
  const auto pages = std::make_shared<ImportedPages>(std::move(device));
  try {
    fetch_descriptors(ticket, [&](int descriptor, std::size_t bytes) { pages->import(descriptor, bytes); });
  } catch (const SystemError& error) {
    throw SystemError{fmt::format("Tidemark cannot receive a CUDA tensor: {}", error.what())};
  }
  return {pages, pages->map()};
}

/// The pages that this process has mapped, by their handle. Thread-safe.
class ImportCache {
 public:
  std::shared_ptr<void> open(std::shared_ptr<Device> device, const PagesHandle& handle) {
    const std::scoped_lock lock{mutex_};
    if (imports_.size() >= next_sweep_) {
      std::erase_if(imports_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * imports_.size() + 1;
    }
    std::weak_ptr<void>& known =
        imports_[{device.get(), handle.ticket.server, handle.ticket.key, handle.newest_mapping}];
    std::shared_ptr<void> pages = known.lock();
    if (pages == nullptr) known = pages = import_pages(std::move(device), handle.ticket);
    return pages;
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<const Device*, std::uint64_t, DescriptorKey, std::uint64_t>, std::weak_ptr<void>> imports_;
  std::size_t next_sweep_ = 0;
};

}  // namespace

abi::ShareableHandle share_pages(const std::shared_ptr<Device>& device, const detail::PoolSpan& block) {
  const DeviceBinding binding{device};
  const std::vector<std::span<std::byte>> mappings = mappings_between(block.start, block.start + block.size);
  const std::span<std::byte> first = mappings.front();
  try {
    // So that it is the sender who fails, if the device cannot export pages.
    export_page(*device, first, [](int /*descriptor*/, std::size_t /*bytes*/) {});
  } catch (const SystemError& error) {
    throw SystemError{
        fmt::format("Tidemark cannot send a CUDA tensor, as {}: set TIDEMARK_BACKING=segments", error.what())};
  }

  static const Ticket server = serve_descriptors(export_pages);
  PagesHandle handle{server};
  handle.ticket.key = {reinterpret_cast<std::uintptr_t>(first.data()),
                       reinterpret_cast<std::uintptr_t>(std::to_address(mappings.back().end()))};
  for (const std::span<std::byte> mapping : mappings) {
    std::uint64_t number = 0;
    call_driver("cuPointerGetAttribute", &number, buffer_id, mapping.data());
    handle.newest_mapping = std::max(handle.newest_mapping, number);
  }
  return {block.start - first.data(),
          std::string{pages_mark}.append(reinterpret_cast<const char*>(&handle), sizeof handle)};
}

bool is_handle_of_pages(std::string_view handle) {
  return handle.starts_with(pages_mark) && handle.size() == pages_mark.size() + sizeof(PagesHandle);
}

std::shared_ptr<void> open_shared_pages(std::shared_ptr<Device> device, std::string_view handle) {
  PagesHandle opened;
  std::memcpy(&opened, handle.substr(pages_mark.size()).data(), sizeof opened);
  static auto* const cache = new ImportCache;  // never destroyed, as other threads may run on during the exit
  return cache->open(std::move(device), opened);
}

abi::ShareableHandle share_segment(const std::shared_ptr<Device>& device, const detail::PoolSpan& block) {
  const DeviceBinding binding{device};
  std::byte* const start = mapping_at(block.start).data();
  IpcHandle handle{};
  call_driver("cuIpcGetMemHandle", &handle, start);
  return {block.start - start, {handle.begin(), handle.end()}};
}

}  // namespace tidemark::pytorch

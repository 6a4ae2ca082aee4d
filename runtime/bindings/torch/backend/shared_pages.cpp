#include "bindings/torch/backend/shared_pages.hpp"

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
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
using IpcHandle = std::array<char, 64>;

/// What follows the mark in a handle. PyTorch caches a storage under its handle, so that differs for each block.
struct PagesHandle {
  Ticket ticket;  ///< the key is the block's address
  std::uint64_t bytes = 0;
};

template <class... Parameters>
void call_driver(const char* name, Parameters... arguments) {
  const int status = find_symbol(abi::Symbol<int(Parameters...)>{name}, "libcuda.so.1")(arguments...);
  if (status != 0) throw SystemError{fmt::format("{} failed with error {}", name, status)};
}

/// The page or the segment that has the address.
std::span<std::byte> mapping_at(std::byte* address) {
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  call_driver("cuMemGetAddressRange_v2", &start, &bytes, address);
  return {start, bytes};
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
void export_block(std::uint64_t key, const DescriptorSink& send) {
  const auto* address = reinterpret_cast<const void*>(key);
  Gpu* gpu = Backend::get().is_running() ? Backend::get().owner_of(address) : nullptr;
  const std::optional<detail::PoolSpan> block = gpu != nullptr ? gpu->memory().pool().find(address) : std::nullopt;
  if (!block) throw SystemError{"the sender has freed it"};

  const std::shared_ptr<Device> device = open_device(gpu->memory().runtime().device().info().name);
  const DeviceBinding binding{device};
  for (std::byte* next = block->start; next < block->start + block->size;) {
    const std::span<std::byte> mapping = mapping_at(next);
    export_page(*device, mapping, send);
    next = mapping.data() + mapping.size();
  }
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
    return start_;
  }

 private:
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

}  // namespace

abi::ShareableHandle share_pages(const std::shared_ptr<Device>& device, const detail::PoolSpan& block) {
  const DeviceBinding binding{device};
  const std::span<std::byte> first = mapping_at(block.start);
  try {
    // So that it is the sender who fails, if the device cannot export pages.
    export_page(*device, first, [](int /*descriptor*/, std::size_t /*bytes*/) {});
  } catch (const SystemError& error) {
    throw SystemError{
        fmt::format("Tidemark cannot send a CUDA tensor, as {}: set TIDEMARK_BACKING=segments", error.what())};
  }

  static const Ticket server = serve_descriptors(export_block);
  PagesHandle handle{server, block.size};
  handle.ticket.key = reinterpret_cast<std::uintptr_t>(block.start);
  return {block.start - first.data(),
          std::string{pages_mark}.append(reinterpret_cast<const char*>(&handle), sizeof handle)};
}

bool is_handle_of_pages(std::string_view handle) {
  return handle.starts_with(pages_mark) && handle.size() == pages_mark.size() + sizeof(PagesHandle);
}

std::shared_ptr<void> open_shared_pages(std::shared_ptr<Device> device, std::string_view handle) {
  PagesHandle opened;
  std::memcpy(&opened, handle.substr(pages_mark.size()).data(), sizeof opened);
  const DeviceBinding binding{device};
  const auto pages = std::make_shared<ImportedPages>(std::move(device));
  try {
    fetch_descriptors(opened.ticket, [&](int descriptor, std::size_t bytes) { pages->import(descriptor, bytes); });
  } catch (const SystemError& error) {
    throw SystemError{fmt::format("Tidemark cannot receive a CUDA tensor: {}", error.what())};
  }
  return {pages, pages->map()};
}

abi::ShareableHandle share_segment(const std::shared_ptr<Device>& device, const detail::PoolSpan& block) {
  const DeviceBinding binding{device};
  std::byte* const start = mapping_at(block.start).data();
  IpcHandle handle{};
  call_driver("cuIpcGetMemHandle", &handle, start);
  return {block.start - start, {handle.begin(), handle.end()}};
}

}  // namespace tidemark::pytorch

#include "device/cuda/memory.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "device/cuda/page_properties.hpp"

namespace tidemark::cuda {
namespace {

constexpr std::align_val_t pageable_alignment{4_KiB};

bool is_pinned(MemoryKind kind) { return kind == MemoryKind::pinned || kind == MemoryKind::write_combined; }

CUmemAccessDesc access_for(CUdevice device) {
  return {private_page_properties(device).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

}  // namespace

std::size_t Memory::page_size_of(const Driver& driver, const Context& context) {
  const CUmemAllocationProp properties = private_page_properties(context.device());
  std::size_t bytes = 0;
  context.call<Context::Relaxed>(driver.mem_get_granularity, &bytes, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  return bytes;
}

Memory::Memory(const Driver& driver, const Context& context, std::size_t page_size)
    : driver_{driver}, context_{context}, page_size_{page_size}, access_{access_for(context.device())} {}

std::byte* Memory::reserve_range(std::size_t bytes) {
  CUdeviceptr start = 0;
  context_.call<Context::Relaxed>(driver_.mem_address_reserve, &start, bytes, page_size_, 0, 0);
  return reinterpret_cast<std::byte*>(start);
}

void Memory::release_range(std::byte* start, std::size_t bytes) noexcept {
  context_.release(driver_.mem_address_free, address_of(start), bytes);
}

CUmemAllocationProp Memory::page_properties() {
  const std::scoped_lock lock{mapping_mutex_};
  if (!page_properties_) page_properties_ = shareable_page_properties(driver_, context_, page_size_);
  return *page_properties_;
}

Page Memory::create_page(std::size_t bytes) {
  const CUmemAllocationProp properties = page_properties();
  CUmemGenericAllocationHandle page = 0;
  context_.call<Context::Relaxed>(driver_.mem_create, &page, bytes, &properties, 0);
  return {page, bytes};
}

Page Memory::create_host_page(std::size_t bytes) {
  int node = -1;  // stays so on a machine that has only one
  context_.call<Context::Relaxed>(driver_.device_get_attribute, &node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID,
                                  context_.device());
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .requestedHandleTypes = page_properties().requestedHandleTypes,
                                       .location = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = std::max(node, 0)}};
  CUmemGenericAllocationHandle page = 0;
  context_.call<Context::Relaxed>(driver_.mem_create, &page, bytes, &properties, 0);
  return {page, bytes, true};
}

void Memory::destroy_page(Page page) noexcept { context_.release(driver_.mem_release, page.handle); }

void Memory::map(std::byte* start, std::span<const Page> pages) {
  const Context::Relaxed scope{context_};
  const std::scoped_lock lock{mapping_mutex_};
  std::size_t mapped = 0;
  try {
    for (const Page page : pages) {
      context_.check(driver_.mem_map(address_of(start) + mapped, page.bytes, 0, page.handle, 0));
      mapped += page.bytes;
    }
    context_.check(driver_.mem_set_access(address_of(start), mapped, access_.data(), access_.size()));
  } catch (const Error&) {
    if (mapped != 0) context_.report(driver_.mem_unmap(address_of(start), mapped));
    throw;
  }
  for (const Page page : pages) mapped_.emplace(address_of(std::exchange(start, start + page.bytes)), page.bytes);
}

void Memory::unmap(std::byte* start, std::size_t bytes) {
  const Context::Relaxed scope{context_};
  const std::scoped_lock lock{mapping_mutex_};
  context_.check(driver_.mem_unmap(address_of(start), bytes));
  mapped_.erase(mapped_.lower_bound(address_of(start)), mapped_.lower_bound(address_of(start) + bytes));
}

void Memory::open_pages_to(CUdevice peer) {
  const CUmemAccessDesc access = access_for(peer);
  const Context::Relaxed scope{context_};
  const std::scoped_lock lock{mapping_mutex_};
  for (const auto& [start, bytes] : mapped_) context_.check(driver_.mem_set_access(start, bytes, &access, 1));
  const auto is_peers = [&](const CUmemAccessDesc& other) { return other.location.id == access.location.id; };
  if (std::ranges::none_of(access_, is_peers)) access_.push_back(access);
}

std::byte* Memory::allocate_pageable(std::size_t bytes) const {
  void* const start = operator new(bytes, pageable_alignment, std::nothrow);
  if (start == nullptr)
    throw OutOfMemory{fmt::format("{}: the host has no room for {}", context_.name(), format_size(bytes))};
  return static_cast<std::byte*>(start);
}

std::byte* Memory::allocate(MemoryKind kind, std::size_t bytes) {
  if (kind == MemoryKind::pageable) return allocate_pageable(bytes);
  if (is_pinned(kind)) return pinned_.allocate(kind, bytes);
  CUdeviceptr start = 0;
  if (kind == MemoryKind::managed) {
    context_.call<Context::Relaxed>(driver_.mem_alloc_managed, &start, bytes, CU_MEM_ATTACH_GLOBAL);
  } else {
    context_.call<Context::Relaxed>(driver_.mem_alloc, &start, bytes);
  }
  return reinterpret_cast<std::byte*>(start);
}

void Memory::free(MemoryKind kind, std::byte* start) noexcept {
  if (kind == MemoryKind::pageable) {
    operator delete(start, pageable_alignment);
  } else if (is_pinned(kind)) {
    pinned_.free(start);
  } else {
    context_.release(driver_.mem_free, address_of(start));
  }
}

std::optional<PointerInfo> Memory::locate(const void* address) {
  unsigned type = 0;  // stays 0 for an address that the driver does not know
  unsigned managed = 0;
  int ordinal = 0;
  CUdeviceptr for_kernels = 0;  // stays 0 if those of this context cannot reach it
  CUdeviceptr start = 0;
  std::size_t size = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, attributes.size()> values{&type, &managed, &ordinal, &for_kernels, &start, &size};
  context_.call<Context::Relaxed>(driver_.pointer_get_attributes, attributes.size(), attributes.data(), values.data(),
                                  address_of(address));
  if (type == 0) return std::nullopt;
  const MemoryKind place = type == CU_MEMORYTYPE_HOST ? MemoryKind::pinned : MemoryKind::device;
  PointerInfo info{.kind = managed != 0 ? MemoryKind::managed : place, .this_device = ordinal == context_.device()};
  info.peer_access = !info.this_device && for_kernels != 0;
  if (const std::size_t offset = address_of(address) - start; offset < size) info.bytes_left = size - offset;
  return info;
}

}  // namespace tidemark::cuda

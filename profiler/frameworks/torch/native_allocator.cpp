#include "tidemark/torch/native_allocator.hpp"

#include <cstdio>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "tidemark/error.hpp"

namespace tidemark::frameworks {

void* find_loaded_symbol(const char* library, const char* name) {
  const std::unique_ptr<void, int (*)(void*)> handle{dlopen(library, RTLD_LAZY | RTLD_NOLOAD), dlclose};
  void* symbol = handle != nullptr ? dlsym(handle.get(), name) : nullptr;
  if (symbol == nullptr) throw InvalidInput{fmt::format("no {} with {} is loaded", library, name)};
  return symbol;
}

void expect_method_at(std::size_t slot, std::string_view method) {
  void* const table = find_loaded_symbol(torch_abi::cuda_library, torch_abi::plug_in_table);
  Dl_info place{};
  void* symbol = nullptr;
  dladdr1(table, &place, &symbol, RTLD_DL_SYMENT);
  const std::size_t size = symbol != nullptr ? static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*) : 0;

  slot += torch_abi::table_header_slots;
  const bool is_named = slot < size && dladdr(static_cast<void**>(table)[slot], &place) != 0 && place.dli_sname;
  if (!is_named || std::string_view{place.dli_sname}.find(method) == std::string_view::npos) {
    throw InvalidInput{fmt::format("this build's {} is not where the release has it", method)};
  }
}

const torch_abi::Layout& layout_of_torch(std::string_view version) {
  const std::string release{version.substr(0, version.find('+'))};
  int major = 0;
  int minor = 0;
  int length = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the widths rule out an overflow
  std::sscanf(release.c_str(), "%3d.%3d.%*3d%n", &major, &minor, &length);
  const std::string_view suffix = std::string_view{release}.substr(static_cast<std::size_t>(length));
  const torch_abi::Layout* layout = torch_abi::find_layout(major, minor);
  if (layout == nullptr || !(suffix.empty() || suffix.starts_with(".post"))) {
    throw InvalidInput{fmt::format("only the releases 2.{} to 2.{} have been checked", torch_abi::layouts.front().minor,
                                   torch_abi::layouts.back().minor)};
  }
  return *layout;
}

NativeAllocator::NativeAllocator(const torch_abi::Layout& layout)
    : layout_{layout},
      object_{*static_cast<torch_abi::Allocator**>(
          find_loaded_symbol(torch_abi::cuda_library, torch_abi::current_allocator))} {
  const std::string_view type = static_cast<const std::type_info*>(object_->methods[-1])->name();
  if (!type.ends_with("NativeCachingAllocatorE")) throw InvalidInput{"its allocator is not the native one"};
  expect_method_at(layout.attach_oom_observer, "attachOutOfMemoryObserver");
  expect_method_at(layout.attach_trace_tracker, "attachAllocatorTraceTracker");
}

template <class Callback>
void NativeAllocator::call(std::size_t slot, Callback callback) const {
  reinterpret_cast<void (*)(torch_abi::Allocator*, Callback)>(object_->methods[slot])(object_, std::move(callback));
}

void NativeAllocator::attach(torch_abi::TraceTracker tracker) const {
  call(layout_.attach_trace_tracker, std::move(tracker));
}

void NativeAllocator::attach(torch_abi::OomObserver observer) const {
  call(layout_.attach_oom_observer, std::move(observer));
}

}  // namespace tidemark::frameworks

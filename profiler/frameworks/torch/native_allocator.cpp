#include "frameworks/torch/native_allocator.hpp"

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
namespace {

/// In the Itanium C++ ABI, a table of virtual functions has an offset and the type before its first function.
constexpr std::size_t table_header_slots = 2;

void* cuda_library_symbol(const char* name) {
  const std::unique_ptr<void, int (*)(void*)> library{dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), dlclose};
  void* symbol = library != nullptr ? dlsym(library.get(), name) : nullptr;
  if (symbol == nullptr) throw InvalidInput{fmt::format("no libtorch_cuda.so with {} is loaded", name)};
  return symbol;
}

/// The native allocator's methods have no public names. The plug-in class has the same base, and its methods do, so its
/// table shows whether a patched build has moved anything.
void compare_with_plug_in_class(const torch_abi::Layout& layout) {
  void* const table = cuda_library_symbol(torch_abi::plug_in_table);
  Dl_info place{};
  void* symbol = nullptr;
  dladdr1(table, &place, &symbol, RTLD_DL_SYMENT);
  const std::size_t size = symbol != nullptr ? static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*) : 0;

  const auto expect = [&](std::size_t slot, std::string_view method) {
    slot += table_header_slots;
    const bool is_named = slot < size && dladdr(static_cast<void**>(table)[slot], &place) != 0 && place.dli_sname;
    if (!is_named || std::string_view{place.dli_sname}.find(method) == std::string_view::npos) {
      throw InvalidInput{fmt::format("this build's {} is not where the release has it", method)};
    }
  };
  expect(layout.attach_oom_observer, "attachOutOfMemoryObserver");
  expect(layout.attach_trace_tracker, "attachAllocatorTraceTracker");
}

}  // namespace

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
    : layout_{layout}, object_{*static_cast<Object**>(cuda_library_symbol(torch_abi::current_allocator))} {
  const std::string_view type = static_cast<const std::type_info*>(object_->methods[-1])->name();
  if (!type.ends_with("NativeCachingAllocatorE")) throw InvalidInput{"its allocator is not the native one"};
  compare_with_plug_in_class(layout);
}

template <class Callback>
void NativeAllocator::call(std::size_t slot, Callback callback) const {
  reinterpret_cast<void (*)(Object*, Callback)>(object_->methods[slot])(object_, std::move(callback));
}

void NativeAllocator::attach(torch_abi::TraceTracker tracker) const {
  call(layout_.attach_trace_tracker, std::move(tracker));
}

void NativeAllocator::attach(torch_abi::OomObserver observer) const {
  call(layout_.attach_oom_observer, std::move(observer));
}

}  // namespace tidemark::frameworks

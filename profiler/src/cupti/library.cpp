#include "cupti/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "cupti/search.hpp"
#include "recorder/modules.hpp"

namespace tidemark::cupti {

Library::Library() : handle_{load_fitting_library()} {
  if (const auto module = events::module_at(reinterpret_cast<std::uintptr_t>(find("cuptiSubscribe")))) {
    begin_ = module->begin;
    end_ = module->end;
  }
}

void* Library::try_find(const char* name) const noexcept {
  const auto bypassed = trampolines_.find(name);
  return bypassed != trampolines_.end() ? bypassed->second : dlsym(handle_, name);
}

void* Library::find(const char* name) const {
  void* function = try_find(name);
  if (function == nullptr) throw SystemError{fmt::format("this copy of CUPTI has no {}", name)};
  return function;
}

bool Library::contains(const void* code) const noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  return begin_ <= address && address < end_;
}

void Library::check(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  TIDEMARK_CUPTI(*this, cuptiGetResultString)(result, &name);
  throw SystemError{fmt::format("{} failed with {}", call, name)};
}

}  // namespace tidemark::cupti

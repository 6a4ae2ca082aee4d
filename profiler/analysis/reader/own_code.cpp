#include "analysis/reader/own_code.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>

#include <cpptrace/utils.hpp>

namespace tidemark::recording {
namespace {

using Patterns = std::initializer_list<std::string_view>;

bool has_prefix(std::string_view text, Patterns prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool has_part(std::string_view text, Patterns parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// As in "cudaMalloc" or "ncclCommInitRank". The name of a C++ function of the program's would have parameters.
bool is_c_api(std::string_view function) {
  const auto is_upper = [](unsigned char letter) { return std::isupper(letter) != 0; };
  const std::string_view family{function.begin(), std::ranges::find_if(function, is_upper)};
  const Patterns families{"cuda", "cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl"};
  return !has_part(function, {"("}) && std::ranges::find(families, family) != families.end();
}

}  // namespace

bool is_plumbing(std::string_view module_path) {
  return has_prefix(base_name(module_path), {"libcuda.", "libcudart.", "libcudart-", "libcupti", "libtidemark_"});
}

bool is_third_party_module(std::string_view module_path) {
  const std::string_view name = base_name(module_path);
  return is_plumbing(module_path) || has_part(module_path, {"/site-packages/", "/dist-packages/", "/lib-dynload/"}) ||
         has_prefix(module_path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) ||
         has_prefix(name, {"libcublas", "libcudnn", "libcudss", "libcufft", "libcufile", "libcurand", "libcusolver",
                           "libcusparse", "libcutensor", "libnccl", "libnpp", "libnvcomp", "libnvidia-", "libnvinfer",
                           "libnvjpeg", "libnvrtc", "libnvshmem"}) ||
         has_prefix(name, {"libc10", "libtorch", "libonnxruntime", "libtensorflow", "librmm.", "libpython", "python3",
                           "libffi.", "libc.", "libstdc++.", "libc++.", "libgomp", "libasan.", "libtsan."});
}

bool is_third_party_frame(const Frame& frame) {
  const std::string name = cpptrace::prune_symbol(frame.function);
  if (has_prefix(name, {"std::", "__gnu_cxx::", "thrust::", "cub::", "cuda::", "cudart::", "rmm::", "at::", "c10::"})) {
    return true;
  }
  if (frame.file.empty()) {
    return is_c_api(frame.function) ||
           has_prefix(name, {"libcudart_static_", "__cudart", "__device_stub_", "__interceptor_", "___interceptor_",
                             "cudaMalloc", "cudaHostAlloc", "cudaMemcpy", "_start"});
  }
  return has_prefix(base_name(frame.file), {"cuda_runtime.h", "tmpxft_"}) ||
         has_part(frame.file, {"include/tidemark/", "include/thrust/", "include/cub/", "include/cuda/", "include/cccl/",
                               "include/crt/", "include/c++/", "/usr/include/", "/compiler-rt/"});
}

}  // namespace tidemark::recording

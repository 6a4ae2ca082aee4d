#include "analysis/reader/snapshot/frame_rules.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <fnmatch.h>

#include "python/users_code.hpp"

namespace tidemark::recording::snapshot {
namespace {

/// Whether the text matches any of the patterns, which are a shell's and are separated by spaces.
bool matches(const std::string& text, std::string_view patterns) {
  for (std::size_t begin = 0, end = 0; begin < patterns.size(); begin = end + 1) {
    end = std::min(patterns.find(' ', begin), patterns.size());
    if (fnmatch(std::string{patterns.substr(begin, end - begin)}.c_str(), text.c_str(), 0) == 0) return true;
  }
  return false;
}

/// Patterns for the last part of a frame's path, and for its function.
struct FramePattern {
  std::string_view files;
  std::string_view functions;
};

/// Besides the libraries that the recorder knows: a checkout of PyTorch, and Python's own library on Windows.
constexpr std::string_view library_paths =
    "*/torch/_* */torch/nn/* */torch/optim/* */torch/autograd/* */torch/cuda/* */torch/amp/* */torch/fx/* "
    "*/torch/utils/* */torch/distributed/* */torch/functional.py */Python3*/Lib/*";

/// A program's own file with one of these names is taken for PyTorch's, and then the line that calls it is named.
constexpr std::string_view layer_files =
    "linear.py conv.py sparse.py batchnorm.py rnn.py normalization.py container.py activation.py pooling.py dropout.py";

/// For paths that have been cut to file names. Where programs have files of the same name, the function decides.
constexpr auto library_frames = std::to_array<FramePattern>({
    {"_[!_]* functional.py eval_frame.py convert_frame.py output_code.py runtime_wrappers.py aot_autograd.py "
     "compile_fx.py codecache.py cudagraph_trees.py triton_heuristics.py external_utils.py traceback_util.py "
     "grad_mode.py autocast_mode.py grad_scaler.py clip_grad.py serialization.py einops.py modeling_*.py "
     "cache_utils.py sdpa_attention.py loss_utils.py accelerator.py runpy.py threading.py contextlib.py functools.py "
     "interactiveshell.py",
     "*"},
    {layer_files, "forward _* reset_parameters"},
    {"module.py", "_call_impl _wrapped_call_impl inner _apply convert to cuda half bfloat16 float <lambda> load*"},
    {"optimizer.py", "wrapper _use_grad maybe_fallback _group_tensors_by_device_and_dtype _process_value_*"},
    {"adam.py adamw.py sgd.py rmsprop.py adagrad.py",
     "_*_tensor_* _fused_* _init_group adam adamw sgd rmsprop adagrad"},
    {"lr_scheduler.py", "wrapper"},
    {"__init__.py", "backward grad _make_grads"},
    {"function.py", "apply"},
    {"graph.py", "_engine_run_backward"},
    {"checkpoint.py", "forward backward recompute_fn unpack_hook"},
    {"distributed.py", "_run_ddp_forward _ddp_init_helper _pre_forward _post_forward"},
    {"trainer.py", "_inner_training_loop"},
    {"utils.py", "call_func_at_runtime_with_args"},
});

/// Such a frame is a library's if a library calls it. The names by which libraries call programs back are not here.
constexpr auto common_frames = std::to_array<FramePattern>({
    {"utils.py", "run g wrapper inner generate _*"},
    {"adam.py adamw.py sgd.py rmsprop.py adagrad.py", "step"},
    {"distributed.py", "forward"},
    {"generic.py operations.py deprecation.py", "wrapper wrapped_func forward __call__"},
    {"trainer.py", "training_step compute_loss _*"},
});

struct PhaseRule {
  FramePattern frames;
  FrameTraits::Phase phase;
};

constexpr auto native_phases = std::to_array<PhaseRule>({
    {{"*", "*at::cuda::*Workspace* *at::native::*allocate_workspace*"}, FrameTraits::Phase::workspace},
    {{"*", "*torch::autograd::*AccumulateGrad*"}, FrameTraits::Phase::gradient},
    {{"*", "torch::autograd::Engine::*"}, FrameTraits::Phase::backward},
});

constexpr auto library_phases = std::to_array<PhaseRule>({
    {{"module.py", "_apply"}, FrameTraits::Phase::loading},
    {{layer_files, "__init__"}, FrameTraits::Phase::loading},
    {{"modeling_utils.py", "from_pretrained"}, FrameTraits::Phase::loading},
    {{"module.py", "_call_impl"}, FrameTraits::Phase::forward},
    {{"__init__.py runtime_wrappers.py checkpoint.py", "backward"}, FrameTraits::Phase::backward},
    {{"optimizer.py", "wrapper"}, FrameTraits::Phase::optimizer},
});

bool is_python(const SourceFrame& frame) {
  if (matches(frame.file, "*.py *.pyw *.ipynb <*")) return true;
  // A script need have no extension, and nor has a header of C++'s library. But only Python's names are plain.
  const std::size_t last_mark = frame.file.find_last_of("./");
  return frame.line != 0 && !frame.file.empty() && (last_mark == std::string::npos || frame.file[last_mark] == '/') &&
         frame.function.find_first_of(":( ") == std::string::npos;
}

/// Inductor names a module by "c" and 51 letters of its hash.
bool is_inductor_module(std::string_view name) {
  constexpr std::size_t letters = 52;
  return name.starts_with('c') && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == letters &&
         name.substr(letters) == ".py";
}

/// A frame's names, in the form that the patterns are for.
struct FrameNames {
  explicit FrameNames(const SourceFrame& frame) : path{frame.file}, function{frame.function} {
    std::ranges::replace(path, '\\', '/');
    file = path.substr(path.rfind('/') + 1);
  }

  bool match(const FramePattern& pattern) const {
    return matches(file, pattern.files) && matches(function, pattern.functions);
  }
  bool match_any(const auto& patterns) const {
    return std::ranges::any_of(patterns, [this](const FramePattern& pattern) { return match(pattern); });
  }
  FrameTraits::Phase phase(const auto& rules) const {
    const auto* const rule = std::ranges::find_if(rules, [this](const PhaseRule& one) { return match(one.frames); });
    return rule == rules.end() ? FrameTraits::Phase::unknown : rule->phase;
  }

  std::string path;
  std::string file;
  const std::string& function;
};

FrameTraits::Author author_of(const SourceFrame& frame, const FrameNames& names) {
  using enum FrameTraits::Author;
  if (frame.is_users) return *frame.is_users ? user : library;
  if (!is_python(frame)) return native;
  // `python -c` and a library's `exec` both run "<string>".
  if (names.path == "<string>") return as_caller;
  if (!python::is_users_file(names.path) || is_inductor_module(names.file)) return library;
  if (names.path != names.file) return matches('/' + names.path, library_paths) ? library : user;
  if (names.match_any(library_frames)) return library;
  return names.match_any(common_frames) ? as_caller : user;
}

}  // namespace

FrameTraits traits_of(const SourceFrame& frame) {
  const FrameNames names{frame};
  const FrameTraits::Author author = author_of(frame, names);
  if (author == FrameTraits::Author::native) return {author, names.phase(native_phases)};
  if (matches(frame.function, "*closure* training_step")) return {author, FrameTraits::Phase::closure};
  return {author, author == FrameTraits::Author::library ? names.phase(library_phases) : FrameTraits::Phase::unknown};
}

}  // namespace tidemark::recording::snapshot

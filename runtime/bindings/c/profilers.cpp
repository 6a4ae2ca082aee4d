#include <cstdlib>
#include <cstring>
#include <new>

#include "tidemark/kernels.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

#include "bindings/c/arguments.hpp"
#include "bindings/c/status.hpp"

using namespace tidemark;
using namespace tidemark::c;

struct tidemark_profiler {
  Profiler profiler;
  std::optional<std::string> metrics_address = profiler.metrics_address();
  std::optional<std::string> socket_path = profiler.socket_path();
};

tidemark_status tidemark_profiler_create(const tidemark_profiler_options* options, tidemark_profiler** profiler) {
  return guarded([&] {
    tidemark_profiler*& result = required(profiler, "profiler");
    const tidemark_profiler_options given = read_options(options);
    const ProfilerOptions settings{.metrics = read_text(given.metrics),
                                   .record = read_text(given.record),
                                   .record_limit = read_parsed(given.record_limit, "record_limit", parse_size),
                                   .stacks = read_switch(given.stacks, "stacks"),
                                   .attach = read_switch(given.attach, "attach"),
                                   .timing = read_switch(given.timing, "timing"),
                                   .call_log = read_text(given.call_log),
                                   .call_stacks = read_switch(given.call_stacks, "call_stacks"),
                                   .kernels = read_switch(given.kernels, "kernels")};
    result = new tidemark_profiler{Profiler{settings}};
  });
}

void tidemark_profiler_destroy(tidemark_profiler* profiler) { delete profiler; }

const char* tidemark_profiler_metrics_address(const tidemark_profiler* profiler) {
  return profiler != nullptr && profiler->metrics_address ? profiler->metrics_address->c_str() : nullptr;
}

const char* tidemark_profiler_socket_path(const tidemark_profiler* profiler) {
  return profiler != nullptr && profiler->socket_path ? profiler->socket_path->c_str() : nullptr;
}

int32_t tidemark_trace_kernels(tidemark_switch on) { return trace_kernels(on == TIDEMARK_ON) ? 1 : 0; }

tidemark_status tidemark_metrics_text(char** text) {
  return guarded([&] {
    char*& result = required(text, "text");
    char* copy = strdup(metrics_text().c_str());
    if (copy == nullptr) throw std::bad_alloc{};
    result = copy;
  });
}

void tidemark_text_free(char* text) { std::free(text); }

#include "bindings/c/arguments.hpp"
#include "bindings/c/handles.hpp"
#include "bindings/c/status.hpp"

using namespace tidemark;
using namespace tidemark::c;

struct tidemark_graph_memory {
  GraphMemory memory;
};

struct tidemark_capture {
  CaptureScope scope;
};

tidemark_status tidemark_graph_memory_create(tidemark_runtime* runtime, tidemark_graph_memory** memory) {
  return guarded([&] {
    tidemark_graph_memory*& result = required(memory, "memory");
    result = new tidemark_graph_memory{from_c(runtime).make_graph_memory()};
  });
}

void tidemark_graph_memory_destroy(tidemark_graph_memory* memory) { delete memory; }

tidemark_status tidemark_graph_memory_launch_on(tidemark_graph_memory* memory, const tidemark_stream* stream) {
  return guarded([&] { required(memory, "memory").memory.launch_on(from_c(stream)); });
}

tidemark_status tidemark_capture_begin(tidemark_graph_memory* memory, const tidemark_stream* stream,
                                       tidemark_capture** capture) {
  return guarded([&] {
    tidemark_capture*& result = required(capture, "capture");
    result = new tidemark_capture{required(memory, "memory").memory.capture(from_c(stream))};
  });
}

void tidemark_capture_end(tidemark_capture* capture) { delete capture; }

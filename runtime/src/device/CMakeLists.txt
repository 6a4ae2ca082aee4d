add_library(tidemark_device OBJECT
  devices.cpp
  gate/work_gate.cpp
  host/host_device.cpp
  host/host_memory.cpp
  host/host_streams.cpp
  host/os_memory.cpp
  host/work_queues.cpp)
target_include_directories(tidemark_device PRIVATE .. ../../include)
target_link_libraries(tidemark_device PRIVATE tidemark::profiler tidemark_fmt)
tidemark_unity(tidemark_device)

if(TIDEMARK_CUDA)
  target_sources(tidemark_device PRIVATE
    cuda/context.cpp cuda/cuda_device.cpp cuda/driver.cpp cuda/graph_watch.cpp cuda/memory.cpp
    cuda/kernel_arguments.cpp cuda/page_properties.cpp cuda/pinned_memory.cpp cuda/sanitizer.cpp cuda/work_hooks.cpp)
  # Headers only: the driver is loaded at run time.
  target_include_directories(tidemark_device SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(tidemark_device PRIVATE cuda/without_cuda.cpp)
endif()

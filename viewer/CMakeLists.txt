tidemark_component(viewer)

# All but main, for the tests and the benchmark as well.
add_library(tidemark_viewer STATIC
  src/app/application.cpp
  src/app/chrome.cpp
  src/app/image.cpp
  src/app/keys.cpp
  src/app/offscreen.cpp
  src/app/picker.cpp
  src/app/strip.cpp
  src/app/window.cpp
  src/compute/address_space.cpp
  src/compute/caches.cpp
  src/compute/calls.cpp
  src/compute/copies.cpp
  src/compute/devices.cpp
  src/compute/findings.cpp
  src/compute/flame.cpp
  src/compute/format.cpp
  src/compute/history_info.cpp
  src/compute/inventory.cpp
  src/compute/kernels.cpp
  src/compute/listing.cpp
  src/compute/locality.cpp
  src/compute/map.cpp
  src/compute/navigator.cpp
  src/compute/owners.cpp
  src/compute/scene.cpp
  src/compute/streams.cpp
  src/compute/ticks.cpp
  src/compute/timeline.cpp
  src/compute/worker.cpp
  src/screens/allocations_screen.cpp
  src/screens/caches_screen.cpp
  src/screens/calls_screen.cpp
  src/screens/devices.cpp
  src/screens/flame_graph.cpp
  src/screens/kernel_tables.cpp
  src/screens/leaks_screen.cpp
  src/screens/locality_screen.cpp
  src/screens/map_screen.cpp
  src/screens/overview_screen.cpp
  src/screens/parts.cpp
  src/screens/stream_lanes.cpp
  src/screens/timeline_screen.cpp
  src/widgets/canvas.cpp
  src/widgets/controls.cpp
  src/widgets/plot.cpp
  src/widgets/shapes.cpp
  src/widgets/table.cpp
  src/widgets/text.cpp
  src/widgets/theme.cpp)
target_include_directories(tidemark_viewer PUBLIC src)
target_include_directories(tidemark_viewer SYSTEM
  PUBLIC "${TIDEMARK_IMGUI_HEADERS}" PRIVATE "${TIDEMARK_IMPLOT_HEADERS}")
target_link_libraries(tidemark_viewer
  PUBLIC tidemark::reading tidemark_fmt "${TIDEMARK_IMGUI}"
  PRIVATE "${TIDEMARK_IMPLOT}" glfw PNG::PNG Threads::Threads)
# Most of it lays out a frame, where -O3 would buy nothing for its compile time.
target_compile_options(tidemark_viewer PRIVATE $<$<CONFIG:Release>:-O2>)
tidemark_unity(tidemark_viewer)

tidemark_program(tidemark-view src/main.cpp)
target_link_libraries(tidemark-view PRIVATE tidemark_viewer CLI11::CLI11)

foreach(font IN LISTS tidemark_fonts)
  file(COPY "${TIDEMARK_FONT_${font}}" DESTINATION "${PROJECT_BINARY_DIR}/share/tidemark/fonts" FOLLOW_SYMLINK_CHAIN)
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/share/tidemark/fonts" DESTINATION share/tidemark)

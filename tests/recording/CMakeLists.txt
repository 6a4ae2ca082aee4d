add_library(recording_test_support STATIC script.cpp)
target_include_directories(recording_test_support PUBLIC ..)
target_link_libraries(recording_test_support PUBLIC tidemark::profiler)
target_compile_options(recording_test_support PRIVATE $<$<CONFIG:Release>:-O1>)

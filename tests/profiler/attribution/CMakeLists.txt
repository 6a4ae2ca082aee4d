tidemark_test(attributor_test attributor_test.cpp)
target_link_libraries(attributor_test PRIVATE tidemark_framework_watch)

# What the Python cases load to read their own recording, and to have PyTorch's CPU tensors in it.
add_library(attribution_probe MODULE attribution_probe.cpp ../events/reader.cpp)
target_link_libraries(attribution_probe PRIVATE tidemark_framework_watch tidemark::runtime test_support)
tidemark_place_check(attribution_probe)

tidemark_python_tests()

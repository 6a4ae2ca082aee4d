tidemark_test(demo_test demo_test.cpp NOT_UNDER_TSAN Demo.Learns*)
target_link_libraries(demo_test PRIVATE tidemark::runtime nlohmann_json::nlohmann_json)
add_dependencies(demo_test tidemark tidemark-demo)

tidemark_test(buffer_programs_test actor.cpp programs_test.cpp rig.cpp)
target_link_libraries(buffer_programs_test PRIVATE simulator)

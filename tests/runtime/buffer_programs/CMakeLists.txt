tidemark_test(buffer_programs_test actor.cpp programs_test.cpp rig.cpp NOT_UNDER_TSAN */FailingEachDriverCall.*)
target_link_libraries(buffer_programs_test PRIVATE simulator)

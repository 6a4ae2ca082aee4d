# With no GPU nothing is injected, so a program that links the runtime stands in. It reads the same variables.
add_executable(holding_program holding_program.cpp)
target_link_libraries(holding_program PRIVATE tidemark::runtime)
tidemark_place_check(holding_program)

tidemark_python_tests()

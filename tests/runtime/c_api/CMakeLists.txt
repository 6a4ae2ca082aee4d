# In C from end to end, so that the header, the symbols and the link are those that a C program gets.
add_executable(c_api_cases main.c arguments.c memory.c observation.c process.c relocation.c)
target_link_libraries(c_api_cases PRIVATE tidemark::runtime Threads::Threads)
target_compile_definitions(c_api_cases PRIVATE _POSIX_C_SOURCE=200809L)
tidemark_place_check(c_api_cases)
add_test(NAME CApi.OnTheHostDevice COMMAND c_api_cases host:0)

tidemark_python_tests()

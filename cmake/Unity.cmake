# Unity builds. Most of a file's compile time goes on the standard library, fmt and GoogleTest, so a target's .cpp files
# from one folder are compiled as one translation unit, which pays for those once. In return, those files share their
# unnamed namespace: a name that one declares there, another can neither declare again nor shadow.

function(tidemark_unity target)
  if(TIDEMARK_UNITY)
    # Not yet, as sources may still be added. EVAL, because DEFER expands its arguments only when it makes the call.
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _tidemark_group_by_folder ${target})")
  endif()
endfunction()

function(_tidemark_group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

  # Editors and clang-tidy need a command for each file. They get those of a twin that is never built.
  if(PROJECT_IS_TOP_LEVEL AND CMAKE_EXPORT_COMPILE_COMMANDS AND sources)
    add_library(${target}_files OBJECT EXCLUDE_FROM_ALL ${sources})
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      set_property(TARGET ${target}_files PROPERTY ${property} "$<TARGET_PROPERTY:${target},${property}>")
    endforeach()
    # Libraries say which of those folders hold system headers.
    get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
    set_property(TARGET ${target}_files PROPERTY LINK_LIBRARIES ${libraries})
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

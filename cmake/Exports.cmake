# What a shared library exports. Hidden visibility is not enough: libstdc++ marks its templates as visible, so every
# instantiation would be exported, and could replace or be replaced by that of another library in the process.

function(_tidemark_version_script target content)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  file(CONFIGURE OUTPUT "${script}" CONTENT "${content}\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

# For a module: leaves only the symbols that match a pattern, and that the source marks as visible.
function(tidemark_export_only target)
  list(JOIN ARGN "; " patterns)
  _tidemark_version_script(${target} "{ global: ${patterns}; local: *; };")
endfunction()

# For a library: leaves the C functions and the namespace. The C symbols keep their version in every release. That of
# the C++ ones has the minor version in it, so the loader refuses a program that was built against other layouts.
function(tidemark_export_api target)
  # Functions and variables, const, & and && members, vtables and type information, and the initialisers of thread-local
  # variables. The names are mangled, as a demangled template begins with its return type, which may be ours when the
  # template is not.
  set(patterns _ZN8tidemark* _ZN[KRO]8tidemark* _ZNK[RO]8tidemark* _ZT[VIS]N8tidemark* _ZTHN8tidemark*)
  list(JOIN patterns "; " patterns)
  _tidemark_version_script(${target} "TIDEMARK_C { global: tidemark_*; };
TIDEMARK_CXX_${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} { global: ${patterns}; local: *; };")
endfunction()

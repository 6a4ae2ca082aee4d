# What a shared library exports. Hidden visibility is not enough: libstdc++ marks its templates as visible, so every
# instantiation would be exported, and could replace or be replaced by that of another library in the process.

# Leaves only the symbols that match a pattern, and that the source marks as visible.
function(tidemark_export_only target)
  list(JOIN ARGN ";\n    " patterns)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  file(CONFIGURE OUTPUT "${script}" CONTENT "{\n  global:\n    ${patterns};\n  local:\n    *;\n};\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

# The C functions, and the namespace: its functions and variables, its const, & and && members, its classes' vtables
# and type information, and the initialisers of its thread-local variables. These are mangled names, as a demangled
# template begins with its return type, which may be ours when the template is not.
set(tidemark_public_symbols
  tidemark_* _ZN8tidemark* _ZN[KRO]8tidemark* _ZNK[RO]8tidemark* _ZT[VIS]N8tidemark* _ZTHN8tidemark*)

# Finds what the chosen parts need, and names all that is missing in one message. It downloads nothing.
#
# In each call, FOR gives the options that must all be on for it to be needed, and DEBIAN what Debian 12 calls it.

set(_tidemark_missing "")
set(_tidemark_debian_packages "")

macro(_tidemark_read_need)
  cmake_parse_arguments(_need "" "" "FOR;DEBIAN" ${ARGN})
  set(_need_applies ON)
  foreach(option IN LISTS _need_FOR)
    if(NOT ${option})
      set(_need_applies OFF)
    endif()
  endforeach()
endmacro()

macro(_tidemark_note_missing what)
  string(APPEND _tidemark_missing "  ${what}")
  if(_need_FOR)
    list(JOIN _need_FOR " or " _need_options)
    string(APPEND _tidemark_missing ", unless ${_need_options} is OFF")
  endif()
  string(APPEND _tidemark_missing "\n")
  list(APPEND _tidemark_debian_packages ${_need_DEBIAN})
endmacro()

# A package with CMake files. A parent project that has `target` already, say by FetchContent, supplies it.
#
#   _tidemark_need_package(TARGET NAME [VERSION] ...)
macro(_tidemark_need_package target name)
  _tidemark_read_need(${ARGN})
  if(_need_applies AND NOT TARGET ${target})
    find_package(${name} ${_need_UNPARSED_ARGUMENTS} QUIET)
    if(NOT ${name}_FOUND AND _need_UNPARSED_ARGUMENTS)
      _tidemark_note_missing("${name} ${_need_UNPARSED_ARGUMENTS} or later")
    elseif(NOT ${name}_FOUND)
      _tidemark_note_missing(${name})
    endif()
  endif()
endmacro()

# A path, library, program or file, for what has no CMake files, or different ones in each distribution.
macro(_tidemark_need kind variable what)
  _tidemark_read_need(${ARGN})
  if(_need_applies)
    cmake_language(CALL find_${kind} ${variable} ${_need_UNPARSED_ARGUMENTS})
    if(NOT ${variable})
      _tidemark_note_missing("${what}")
    endif()
  endif()
endmacro()

find_package(Threads REQUIRED)
_tidemark_need_package(fmt::fmt-header-only fmt 9 DEBIAN libfmt-dev)
_tidemark_need_package(nlohmann_json::nlohmann_json nlohmann_json 3.11 DEBIAN nlohmann-json3-dev)
_tidemark_need_package(tsl::robin_map tsl-robin-map 1 DEBIAN robin-map-dev)
_tidemark_need_package(ZLIB::ZLIB ZLIB 1.2 DEBIAN zlib1g-dev)
_tidemark_need_package(zstd::libzstd_shared zstd 1.5 DEBIAN libzstd-dev)
# Debian's states no version, and asks for curl and CivetWeb without bringing them along.
_tidemark_need_package(prometheus-cpp::core prometheus-cpp
  DEBIAN prometheus-cpp-dev libcivetweb-dev libcurl4-openssl-dev)
_tidemark_need_package(CUDA::toolkit CUDAToolkit 13 FOR TIDEMARK_CUDA)
_tidemark_need(path TIDEMARK_CUPTI_HEADERS "CUPTI's headers" cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
  PATH_SUFFIXES ../extras/CUPTI/include ../../../extras/CUPTI/include FOR TIDEMARK_CUDA)

_tidemark_need(path TIDEMARK_FLATBUFFERS_HEADERS "FlatBuffers' headers" flatbuffers/flatbuffers.h
  FOR TIDEMARK_RUNTIME DEBIAN libflatbuffers-dev)
_tidemark_need(program TIDEMARK_FLATC "FlatBuffers' compiler" flatc FOR TIDEMARK_RUNTIME DEBIAN flatbuffers-compiler)
_tidemark_need(path TIDEMARK_UTFCPP_HEADERS utfcpp utf8.h PATH_SUFFIXES utf8cpp
  FOR TIDEMARK_RUNTIME DEBIAN libutfcpp-dev)

_tidemark_need(path TIDEMARK_CBLAS_HEADERS "OpenBLAS's headers" cblas.h PATH_SUFFIXES openblas openblas-pthread
  FOR TIDEMARK_OPS DEBIAN libopenblas-dev)
_tidemark_need(library TIDEMARK_OPENBLAS OpenBLAS openblas PATH_SUFFIXES openblas-pthread
  FOR TIDEMARK_OPS DEBIAN libopenblas-dev)
_tidemark_need(path TIDEMARK_LAPACKE_HEADERS "LAPACKE's headers" lapacke.h PATH_SUFFIXES openblas
  FOR TIDEMARK_OPS DEBIAN liblapacke-dev)
# Some builds of OpenBLAS have it inside.
_tidemark_need(library TIDEMARK_LAPACKE LAPACKE NAMES lapacke openblas FOR TIDEMARK_OPS DEBIAN liblapacke-dev)
_tidemark_need(path TIDEMARK_CUDNN_HEADERS "cuDNN 9's headers" cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
  FOR TIDEMARK_OPS TIDEMARK_CUDA)
_tidemark_need(library TIDEMARK_CUDNN "cuDNN 9" cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} FOR TIDEMARK_OPS TIDEMARK_CUDA)

_tidemark_need_package(CLI11::CLI11 CLI11 2 FOR TIDEMARK_TOOLS DEBIAN libcli11-dev)
_tidemark_need_package(cpptrace::cpptrace cpptrace 1 FOR TIDEMARK_TOOLS)

_tidemark_need_package(glfw glfw3 3.4 FOR TIDEMARK_VIEWER)
_tidemark_need_package(PNG::PNG PNG 1.6 FOR TIDEMARK_VIEWER DEBIAN libpng-dev)
# Not by their own CMake files, which ask for the SDKs of backends that are not used here.
_tidemark_need(path TIDEMARK_IMGUI_HEADERS "Dear ImGui's headers" imgui_impl_glfw.h PATH_SUFFIXES imgui
  FOR TIDEMARK_VIEWER)
_tidemark_need(library TIDEMARK_IMGUI "Dear ImGui" imgui FOR TIDEMARK_VIEWER)
_tidemark_need(path TIDEMARK_IMPLOT_HEADERS "ImPlot's headers" implot.h PATH_SUFFIXES implot FOR TIDEMARK_VIEWER)
_tidemark_need(library TIDEMARK_IMPLOT ImPlot implot FOR TIDEMARK_VIEWER)
set(tidemark_fonts DejaVuSans Ubuntu-M Ubuntu-R UbuntuMono-R)
foreach(font IN LISTS tidemark_fonts)
  _tidemark_need(file TIDEMARK_FONT_${font} "the font ${font}" ${font}.ttf
    PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/truetype/ubuntu FOR TIDEMARK_VIEWER)
endforeach()

# The adapters are headers, so only the tests and benchmarks need these.
_tidemark_need(path TIDEMARK_CCCL_HEADERS CCCL cuda/memory_resource HINTS ${CUDAToolkit_INCLUDE_DIRS}
  PATH_SUFFIXES cccl FOR TIDEMARK_CUDA)
_tidemark_need(path TIDEMARK_DLPACK_HEADERS "DLPack 1" dlpack/dlpack.h FOR TIDEMARK_TESTS)

if(_tidemark_missing)
  set(advice "If they are installed, add their folders to CMAKE_PREFIX_PATH.\n")
  if(_tidemark_debian_packages)
    list(REMOVE_DUPLICATES _tidemark_debian_packages)
    list(JOIN _tidemark_debian_packages " " packages)
    string(APPEND advice "On Debian:\n  apt-get install ${packages}\n")
  endif()
  message(FATAL_ERROR "Tidemark did not find:\n${_tidemark_missing}${advice}")
endif()

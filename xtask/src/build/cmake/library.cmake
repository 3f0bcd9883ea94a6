# Makes a library product one file, which shares nothing with another library in the same process.

# A bundle has no symlinks, so the name that a program links must be the one that it loads.
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)

# On macOS that name starts with @rpath, even in a project that asks for an old CMake's behaviour.
cmake_policy(SET CMP0068 NEW)

# The library calls its own ggml, even if another was loaded first and exports the same names.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_link_options(LINKER:-Bsymbolic)
  # GCC would still make the static variables of inline functions one for the whole process.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
endif()

# ggml is linked in, because a loader takes any two shared copies of one name for the same library.
# whisper.cpp and llama.cpp have no option for that. `_add_subdirectory` is CMake's own command.
macro(add_subdirectory folder)
  if("${folder}" MATCHES "(^|/)ggml/?$")
    set(shared_outside_ggml ${BUILD_SHARED_LIBS})
    set(BUILD_SHARED_LIBS OFF)
    _add_subdirectory(${ARGV})
    set(BUILD_SHARED_LIBS ${shared_outside_ggml})
  else()
    _add_subdirectory(${ARGV})
  endif()
endmacro()

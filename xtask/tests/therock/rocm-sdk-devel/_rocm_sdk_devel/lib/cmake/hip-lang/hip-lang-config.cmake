# What CMake links to every target that has HIP sources.
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  target_link_libraries(hip-lang::device INTERFACE ${CMAKE_CURRENT_LIST_DIR}/../../libamdhip64.so)
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)

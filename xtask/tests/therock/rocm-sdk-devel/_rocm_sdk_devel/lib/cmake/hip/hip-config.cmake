get_filename_component(rocm ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
if(NOT TARGET hip::host)
  add_library(hip::host SHARED IMPORTED)
  set_target_properties(hip::host PROPERTIES
    IMPORTED_LOCATION ${rocm}/lib/libamdhip64.so IMPORTED_IMPLIB ${rocm}/lib/amdhip64.lib)
endif()

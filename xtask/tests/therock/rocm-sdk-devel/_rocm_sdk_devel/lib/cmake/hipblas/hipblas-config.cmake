include(CMakeFindDependencyMacro)
find_dependency(hip)
add_library(roc::hipblas SHARED IMPORTED)
set_target_properties(roc::hipblas PROPERTIES
  IMPORTED_LOCATION ${rocm}/lib/libhipblas.so IMPORTED_IMPLIB ${rocm}/lib/hipblas.lib)

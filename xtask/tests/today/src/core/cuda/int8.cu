#include "../../../ggml/kernel.cu"

#ifdef __HIP__
#define VENDOR "hip"
#else
#define VENDOR "cuda"
#include <cuda.h>

#include "sageattention/attn.cuh"

int driver_version(int* version) { return cuDriverGetVersion(version); }
#endif

const char* int8_kernel_name() { return "sd.linear_i8." VENDOR ".v1"; }

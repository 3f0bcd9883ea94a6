#include <cute/tensor.hpp>

__global__ void attend(float* value) { *value += 1; }

const char* attention_kernel_name() { return "sd.cute_attention.cuda.v1"; }

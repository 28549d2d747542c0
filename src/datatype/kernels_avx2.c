// The kernels for x86 processors with AVX2.
#ifdef __x86_64__
#define KERNEL_SET avx2_kernels
#define WIDTH 32
#define TARGET __attribute__((target("avx2")))
#include "kernel_set.h"
#endif

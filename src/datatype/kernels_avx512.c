// The kernels for x86 processors with AVX-512.
#ifdef __x86_64__
#define KERNEL_SET avx512_kernels
#define WIDTH 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#include "kernel_set.h"
#endif

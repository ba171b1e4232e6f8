// How a bulk copy names its own block's shared memory. On compute capability 12, a copy that may go to another block
// is a call into the driver's code, which is reported to take 3.5 GB of device memory.
#pragma once

#include <cuda_runtime_api.h>

#if CUDART_VERSION >= 12080
#define GPUSOAK_OWN_SHARED "shared::cta"
#else
// An earlier compiler has no such form, and builds for no such card.
#define GPUSOAK_OWN_SHARED "shared::cluster"
#endif

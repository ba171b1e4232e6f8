// Stands in for a cuBLASLt, as far as finding one goes.
#include <cstddef>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t cublasLtGetVersion() { return FAKE_VERSION; }

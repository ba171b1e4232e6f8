// The instructions of the tensor copy engine and of clusters. Addresses are in shared memory, and a place is a column
// and a row of the tensor map.
#pragma once

#include "kernels/core/tile.cuh"
#include "kernels/movement/own_shared.cuh"

#if __CUDA_ARCH__ >= 900
#define GPUSOAK_FROM_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define GPUSOAK_FROM_HOPPER(...)
#endif

namespace gpusoak {

struct TensorPlace {
  const void* map;
  uint32_t column;
  uint32_t row;
};

/// Completes once the announced bytes have arrived, from this block or another.
struct CopyBarrier {
  __device__ void open([[maybe_unused]] uint32_t bytes) const {
    GPUSOAK_FROM_HOPPER("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address) : "memory");
    GPUSOAK_FROM_HOPPER("fence.mbarrier_init.release.cluster;" ::: "memory");
    GPUSOAK_FROM_HOPPER("fence.proxy.async;" ::: "memory");
    GPUSOAK_FROM_HOPPER("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }

  __device__ void wait() const {
#if __CUDA_ARCH__ >= 900
    for (uint32_t arrived = 0; arrived == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
          : "=r"(arrived)
          : "r"(address)
          : "memory");
    }
#endif
  }

  uint32_t address;
};

/// Orders ordinary accesses and those of the copy engine.
__device__ inline void fence_copy_engine() { GPUSOAK_FROM_HOPPER("fence.proxy.async;" ::: "memory"); }

__device__ inline void load_box([[maybe_unused]] uint32_t to, [[maybe_unused]] TensorPlace from,
                                [[maybe_unused]] CopyBarrier done) {
  GPUSOAK_FROM_HOPPER("cp.async.bulk.tensor.2d." GPUSOAK_OWN_SHARED
                      ".global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                      "l"(from.map), "r"(from.column), "r"(from.row), "r"(done.address)
                      : "memory");
}

/// Only the code for Hopper has it: elsewhere the compiler advises against it.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasMulticast = true;
#else
constexpr bool kHasMulticast = false;
#endif

/// To the same address in both blocks of the cluster.
__device__ inline void multicast_box([[maybe_unused]] uint32_t to, [[maybe_unused]] TensorPlace from,
                                     [[maybe_unused]] CopyBarrier done) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%2, "
      "%3}], [%4], %5;" ::"r"(to),
      "l"(from.map), "r"(from.column), "r"(from.row), "r"(done.address), "h"(uint16_t{3})
      : "memory");
#endif
}

__device__ inline void store_box([[maybe_unused]] TensorPlace to, [[maybe_unused]] uint32_t from) {
  GPUSOAK_FROM_HOPPER("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(to.map),
                      "r"(to.column), "r"(to.row), "r"(from)
                      : "memory");
}

__device__ inline void add_box([[maybe_unused]] TensorPlace to, [[maybe_unused]] uint32_t from) {
  GPUSOAK_FROM_HOPPER(
      "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %2}], [%3];" ::"l"(to.map),
      "r"(to.column), "r"(to.row), "r"(from)
      : "memory");
}

__device__ inline void finish_stores() {
  GPUSOAK_FROM_HOPPER("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  fence_copy_engine();
}

__device__ inline void sync_cluster() {
  GPUSOAK_FROM_HOPPER("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

/// The same place in the other block of a cluster of two.
__device__ inline uint32_t in_partner(uint32_t address) {
  GPUSOAK_FROM_HOPPER("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(1 - blockIdx.x % 2));
  return address;
}

__device__ inline Word read_from_partner([[maybe_unused]] uint32_t address) {
  Word value = 0;
  GPUSOAK_FROM_HOPPER("ld.shared::cluster.u32 %0, [%1];" : "=r"(value) : "r"(in_partner(address)) : "memory");
  return value;
}

__device__ inline void send_to_partner([[maybe_unused]] uint32_t address, [[maybe_unused]] Word value,
                                       [[maybe_unused]] CopyBarrier done) {
  GPUSOAK_FROM_HOPPER(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(in_partner(address)),
      "r"(value), "r"(in_partner(done.address))
      : "memory");
}

}  // namespace gpusoak

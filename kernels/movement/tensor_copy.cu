// The tensor copy engine and clusters, which feed Hopper's GEMM and attention kernels. A block loads two swizzled
// squares through a tensor map, mixes them, stores the mix, and has the engine add one square to it in global memory.
//
// One square is the same for every tile. In a cluster each block multicasts half of it to both, sends a copy to its
// partner's shared memory, and reads the partner's. A lone block does all that by itself, and gets the same tile.
#include <cuda.h>

#include "kernels/core/cuda.h"
#include "kernels/core/errors.h"
#include "kernels/core/shared_library.h"
#include "kernels/movement/tensor_copy.cuh"

namespace gpusoak::checks::tensor_copy {
namespace {

/// A slot's part of the workspace is 32 rows, with three squares side by side. A box is half of a square.
enum Square : uint32_t { kOwn, kCommon, kResult, kSquares };
constexpr uint32_t kSide = 32;
constexpr uint32_t kWords = kSide * kSide;
constexpr uint32_t kBoxRows = kSide / 2;
constexpr uint32_t kCommonStream = 0xffffffff;
/// The swizzle's pattern repeats after this many bytes, so squares start at a multiple of it.
constexpr uint32_t kAlignment = 1024;

struct Shared {
  Word squares[kSquares][kWords];
  Word received[kWords];
  uint64_t barriers[2];
  uint32_t sm;
};

__constant__ CUtensorMap tensor_map;

/// Where the 128-byte swizzle puts a word: pieces of 16 bytes change places within their row.
__device__ uint32_t swizzled(uint32_t word) { return word ^ word / kSide % 8 * 4; }

__device__ Word* in_workspace(const Frame& frame, uint32_t slot, Square square, uint32_t word) {
  return frame.workspace + (size_t{slot} * kSide + word / kSide) * kSquares * kSide + square * kSide + word % kSide;
}

__global__ void write_squares(Frame frame) {
  const Input own(frame.seed(), frame.tile_of(blockIdx.x));
  const Input common(frame.seed(), kCommonStream);
  for (const uint32_t i : Share(threadIdx.x, kWords)) {
    *in_workspace(frame, blockIdx.x, kOwn, i) = own.word(i);
    *in_workspace(frame, blockIdx.x, kCommon, i) = common.word(i);
    *in_workspace(frame, blockIdx.x, kResult, i) = kPoison;
  }
}

/// The places of a square's two boxes, in the tensor and in shared memory.
struct Boxes {
  __device__ TensorPlace global(Square square, uint32_t half) const {
    return {&tensor_map, square * kSide, slot * kSide + half * kBoxRows};
  }
  __device__ uint32_t local(Square square, uint32_t half) const {
    return shared_address(&shared.squares[square][half * kBoxRows * kSide]);
  }

  const Shared& shared;
  uint32_t slot;
};

template <bool kCluster>
__device__ void load_squares(const Boxes& boxes, CopyBarrier loaded) {
  for (uint32_t half = 0; half < 2; ++half) {
    load_box(boxes.local(kOwn, half), boxes.global(kOwn, half), loaded);
    if (!kCluster || !kHasMulticast) {
      load_box(boxes.local(kCommon, half), boxes.global(kCommon, half), loaded);
    } else if (half == blockIdx.x % 2) {
      multicast_box(boxes.local(kCommon, half), boxes.global(kCommon, half), loaded);
    }
  }
}

__device__ void store_result(const Boxes& boxes) {
  for (uint32_t half = 0; half < 2; ++half) store_box(boxes.global(kResult, half), boxes.local(kResult, half));
  finish_stores();
  for (uint32_t half = 0; half < 2; ++half) add_box(boxes.global(kResult, half), boxes.local(kOwn, half));
  finish_stores();
}

template <bool kCluster>
__device__ void synchronize() {
  if constexpr (kCluster) sync_cluster();
  __syncthreads();
}

template <bool kCluster>
__global__ void __launch_bounds__(kWords) tensor_copy(Frame frame) {
  const Tile tile(frame);
  auto* const start = shared_array<char>();
  Shared& shared = *reinterpret_cast<Shared*>(start + (kAlignment - shared_address(start) % kAlignment) % kAlignment);
  const Boxes boxes{shared, tile.slot()};
  const CopyBarrier loaded{shared_address(&shared.barriers[0])};
  const CopyBarrier received{shared_address(&shared.barriers[1])};
  if (threadIdx.x == 0) {
    shared.sm = sm_id();
    loaded.open(2 * kWords * sizeof(Word));
    if constexpr (kCluster) received.open(sizeof shared.received);
  }
  synchronize<kCluster>();
  if (threadIdx.x == 0) load_squares<kCluster>(boxes, loaded);
  loaded.wait();

  const Word* const common = shared.squares[kCommon];
  for (const uint32_t i : tile.share(kWords)) {
    if constexpr (kCluster) {
      send_to_partner(shared_address(&shared.received[kWords - 1 - i]), common[swizzled(i)], received);
    } else {
      shared.received[kWords - 1 - i] = common[swizzled(i)];
    }
  }
  if constexpr (kCluster) received.wait();
  synchronize<kCluster>();
  for (const uint32_t i : tile.share(kWords)) {
    const Word again = kCluster ? read_from_partner(shared_address(&common[swizzled(i)])) : common[swizzled(i)];
    shared.squares[kResult][swizzled(i)] = fold(fold(shared.squares[kOwn][swizzled(i ^ 1)], shared.received[i]), again);
  }
  if (kCluster && threadIdx.x == 0) tile.name_partner(read_from_partner(shared_address(&shared.sm)));
  fence_copy_engine();
  synchronize<kCluster>();

  if (threadIdx.x == 0) store_result(boxes);
  __syncthreads();
  for (const uint32_t i : tile.share(kWords)) tile.out()[i] = __ldcg(in_workspace(frame, tile.slot(), kResult, i));
}

/// The same for every batch: it describes as many slots as a trial can have, and a trial touches only its own.
void upload_tensor_map(const Trial& trial) {
  static const SharedLibrary driver("libcuda.so.1");
  auto* const encode = driver.find<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const cuuint64_t sides[] = {kSquares * kSide, cuuint64_t{kSide} << 16};
  const cuuint64_t row_bytes[] = {sizeof(Word) * kSquares * kSide};
  const cuuint32_t box[] = {kSide, kBoxRows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  const CUresult result = encode == nullptr
                              ? CUDA_ERROR_NOT_FOUND
                              : encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, trial.frame.workspace, sides, row_bytes,
                                       box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                       CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) throw DeviceError("the driver made no tensor map: error " + std::to_string(result));
  GPUSOAK_CUDA(cudaMemcpyToSymbolAsync(tensor_map, &map, sizeof map, 0, cudaMemcpyHostToDevice, trial.stream));
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input own(problem.seed, tile);
  const Input common(problem.seed, kCommonStream);
  for (uint32_t i = 0; i < kWords; ++i)
    out[i] = fold(fold(own.word(i ^ 1), common.word(kWords - 1 - i)), common.word(i)) + own.word(i);
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = kWords,
          .tiles = 13,
          .shared_bytes = sizeof(Shared) + kAlignment,
          .workspace_bytes_per_slot = sizeof(Word) * kSquares * kWords,
          .results_per_slot = 4 * kWords};
}

Tiled tiled(Entry entry, uint32_t cluster) {
  return {.entry = entry, .prepare = write_squares, .cluster = cluster, .set_up = upload_tensor_map};
}

const Registration registration({
    .name = "tensor_copy",
    .summary = "tensor-map loads, stores, reductions and multicast; clusters and their shared memory",
    .forms = {{.name = "one_block", .code = tiled(tensor_copy<false>, 1)},
              {.name = "cluster", .code = tiled(tensor_copy<true>, 2)}},
    .shape = shape,
    .reference = reference,
    .needs = {.least_architecture = 90},
});

}  // namespace
}  // namespace gpusoak::checks::tensor_copy

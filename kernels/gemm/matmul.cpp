#include "kernels/gemm/matmul.h"

#include <cublasLt.h>
#include <fmt/core.h>

#include "kernels/core/errors.h"
#include "kernels/gemm/cublaslt.h"

/// Calls a function of the library, and throws if it fails.
#define GPUSOAK_CUBLASLT(function, ...) check(library().find<decltype(function)>(#function)(__VA_ARGS__), #function)

namespace gpusoak {
namespace {

std::string& chosen_path() {
  static std::string instance;
  return instance;
}

/// Asks the driver itself, which doesn't start CUDA.
int driver_version() {
  int version = 0;
  auto* const get_version = SharedLibrary("libcuda.so.1").find<int(int*)>("cuDriverGetVersion");
  if (get_version != nullptr) get_version(&version);
  return version;
}

const Cublaslt& cublaslt() {
  static const Cublaslt instance = load_cublaslt(chosen_path(), driver_version());
  return instance;
}

const SharedLibrary& library() { return cublaslt().library.value(); }

void check(cublasStatus_t status, const char* function) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string text = fmt::format(
      "{}: {}", function, library().find<decltype(cublasLtGetStatusString)>("cublasLtGetStatusString")(status));
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) throw UnsupportedJob(text);
  // A job that has just taken the memory is no fault of the library's.
  throw DeviceError(text,
                    status == CUBLAS_STATUS_ALLOC_FAILED ? DeviceError::Cause::other : DeviceError::Cause::library);
}

/// One for the life of the process, like the context.
cublasLtHandle_t handle() {
  static auto* const instance = [] {
    cublasLtHandle_t created = nullptr;
    GPUSOAK_CUBLASLT(cublasLtCreate, &created);
    return created;
  }();
  return instance;
}

// The library may be newer than the headers of this build, and those before CUDA 12.9 lack some of these.
constexpr int kFp4Type = 33;
constexpr int kScaleModeOfA = 31;
constexpr int kScaleModeOfB = 32;
/// In the order of BlockScales.
constexpr int32_t kScaleModes[] = {0, 4, 2, 1};
#if CUBLAS_VERSION >= 120900
static_assert(kFp4Type == CUDA_R_4F_E2M1 && kScaleModeOfA == CUBLASLT_MATMUL_DESC_A_SCALE_MODE &&
              kScaleModeOfB == CUBLASLT_MATMUL_DESC_B_SCALE_MODE &&
              kScaleModes[1] == CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F &&
              kScaleModes[2] == CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 &&
              kScaleModes[3] == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3);
#endif

struct Types {
  int input;  ///< a cudaDataType_t
  cudaDataType_t sum;
  cublasComputeType_t compute;
};

/// In the order of GemmType.
constexpr Types kTypes[] = {
    {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
    {CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    {kFp4Type, CUDA_R_32F, CUBLAS_COMPUTE_32F},
};

cudaDataType_t output_type(const Gemm& gemm) {
  if (gemm.output_bytes() == 2) return gemm.type == GemmType::fp16 ? CUDA_R_16F : CUDA_R_16BF;
  return kTypes[static_cast<int>(gemm.type)].sum;
}

/// Splitting K lets the order of a sum depend on the tile's position, or on which part finishes first.
bool splits_sums(const cublasLtMatmulHeuristicResult_t& offer) {
  const auto setting = [&](cublasLtMatmulAlgoConfigAttributes_t attribute) {
    int32_t value = 0;
    size_t written = 0;
    GPUSOAK_CUBLASLT(cublasLtMatmulAlgoConfigGetAttribute, &offer.algo, attribute, &value, sizeof value, &written);
    return value;
  };
  const int32_t parts = setting(CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
  return (parts != 0 && parts != 1) || setting(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME) != CUBLASLT_REDUCTION_SCHEME_NONE;
}

/// The library allocates its descriptors, because their sizes differ between its versions.
template <class Opaque>
using Descriptor = std::unique_ptr<Opaque, cublasStatus_t (*)(Opaque*)>;

template <class Opaque>
Descriptor<Opaque> own(Opaque* created, const char* destroy) {
  return {created, library().find<cublasStatus_t(Opaque*)>(destroy)};
}

Descriptor<cublasLtMatmulDescOpaque_t> make_operation(const Gemm& gemm) {
  const Types& types = kTypes[static_cast<int>(gemm.type)];
  cublasLtMatmulDesc_t created = nullptr;
  GPUSOAK_CUBLASLT(cublasLtMatmulDescCreate, &created, types.compute, types.sum);
  auto operation = own(created, "cublasLtMatmulDescDestroy");
  for (const auto& [attribute, transposed] : {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, gemm.transpose_a),
                                              std::pair(CUBLASLT_MATMUL_DESC_TRANSB, gemm.transpose_b)}) {
    const cublasOperation_t value = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    GPUSOAK_CUBLASLT(cublasLtMatmulDescSetAttribute, created, attribute, &value, sizeof value);
  }
  return operation;
}

Descriptor<cublasLtMatrixLayoutOpaque_t> make_layout(cudaDataType_t type, uint32_t rows, uint32_t columns,
                                                     bool transposed) {
  if (transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t created = nullptr;
  GPUSOAK_CUBLASLT(cublasLtMatrixLayoutCreate, &created, type, rows, columns, rows);
  return own(created, "cublasLtMatrixLayoutDestroy");
}

Descriptor<cublasLtMatmulPreferenceOpaque_t> make_preference(const Gemm& gemm) {
  cublasLtMatmulPreference_t created = nullptr;
  GPUSOAK_CUBLASLT(cublasLtMatmulPreferenceCreate, &created);
  auto preference = own(created, "cublasLtMatmulPreferenceDestroy");
  GPUSOAK_CUBLASLT(cublasLtMatmulPreferenceSetAttribute, created, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                   &kLibraryWorkspaceBytes, sizeof kLibraryWorkspaceBytes);
  if (gemm.twice) {
    const uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_NONE;
    GPUSOAK_CUBLASLT(cublasLtMatmulPreferenceSetAttribute, created, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                     &schemes, sizeof schemes);
  }
  return preference;
}

cudaDataType_t input_type(const Gemm& gemm) {
  return static_cast<cudaDataType_t>(kTypes[static_cast<int>(gemm.type)].input);
}

void set_scales(cublasLtMatmulDesc_t operation, BlockScales scales, const ScalePlaces& at) {
  const auto set = [&](int attribute, const auto& value) {
    GPUSOAK_CUBLASLT(cublasLtMatmulDescSetAttribute, operation, static_cast<cublasLtMatmulDescAttributes_t>(attribute),
                     static_cast<const void*>(&value), sizeof value);
  };
  for (const int attribute : {kScaleModeOfA, kScaleModeOfB}) set(attribute, kScaleModes[static_cast<int>(scales)]);
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, at.a);
  set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, at.b);
}

}  // namespace

struct Matmul::Plan {
  Gemm gemm;
  Descriptor<cublasLtMatmulDescOpaque_t> operation = make_operation(gemm);
  Descriptor<cublasLtMatrixLayoutOpaque_t> a = make_layout(input_type(gemm), gemm.m, gemm.k, gemm.transpose_a);
  Descriptor<cublasLtMatrixLayoutOpaque_t> b = make_layout(input_type(gemm), gemm.k, gemm.n, gemm.transpose_b);
  Descriptor<cublasLtMatrixLayoutOpaque_t> c = make_layout(output_type(gemm), gemm.m, gemm.n, false);
  cublasLtMatmulAlgo_t algorithm{};
};

Matmul::Matmul(const Gemm& gemm, uint32_t algorithm, const ScalePlaces& scales)
    : plan_(std::make_unique<Plan>(Plan{gemm})) {
  Plan& plan = *plan_;
  if (gemm.scales != BlockScales::none) set_scales(plan.operation.get(), gemm.scales, scales);
  const auto preference = make_preference(gemm);
  std::vector<cublasLtMatmulHeuristicResult_t> offers(kAlgorithms);
  int count = 0;
  GPUSOAK_CUBLASLT(cublasLtMatmulAlgoGetHeuristic, handle(), plan.operation.get(), plan.a.get(), plan.b.get(),
                   plan.c.get(), plan.c.get(), preference.get(), static_cast<int>(offers.size()), offers.data(),
                   &count);
  offers.resize(count);
  if (gemm.twice) std::erase_if(offers, splits_sums);
  if (offers.empty()) throw UnsupportedJob("cuBLASLt offers no algorithm for it");
  plan.algorithm = offers[algorithm % offers.size()].algo;
}

Matmul::~Matmul() = default;

void Matmul::enqueue(Word* workspace, const MatmulPlaces& at, cudaStream_t stream) const {
  Plan& plan = *plan_;
  auto* const base = reinterpret_cast<std::byte*>(workspace);
  const float one_fp32 = 1;
  const double one_fp64 = 1;
  const int32_t one_int32 = 1;
  const uint64_t zero = 0;  // in any of those types
  const void* one = &one_fp32;
  if (plan.gemm.type == GemmType::fp64) one = &one_fp64;
  if (plan.gemm.type == GemmType::int8) one = &one_int32;
  GPUSOAK_CUBLASLT(cublasLtMatmul, handle(), plan.operation.get(), one, base + at.a, plan.a.get(), base + at.b,
                   plan.b.get(), &zero, base + at.c, plan.c.get(), base + at.c, plan.c.get(), &plan.algorithm, base,
                   kLibraryWorkspaceBytes, stream);
}

void choose_cublaslt(const std::string& path) { chosen_path() = path; }

std::string cublaslt_version() { return cublaslt().version; }

std::string missing_cublaslt(const Gemm& gemm, int architecture) { return lack_of(cublaslt(), gemm, architecture); }

}  // namespace gpusoak

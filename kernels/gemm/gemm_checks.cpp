// The GEMM checks, one per number format, since a card can be defective in one alone. They go through cuBLASLt because
// production does.
#include "kernels/gemm/matmul.h"
#include "kernels/gemm/twice.h"

namespace gpusoak {
namespace {

Needs needs_of(const Gemm& gemm, int least_architecture, int most_architecture = Needs().most_architecture) {
  return {least_architecture, most_architecture,
          [gemm](int architecture) { return missing_cublaslt(gemm, architecture); }};
}

/// A variant's place is its number, so a format has those of kGemmVariants up to the first that it lacks.
std::vector<Variant> variants_of(GemmType type) {
  const ComputedTwice twice{[type](const Problem& problem, std::span<const Word> tile) {
    return beyond_rounding(gemm_for(type, problem.variant), problem.seed, tile);
  }};
  std::vector<Variant> variants;
  for (const char* const name : kGemmVariants) {
    const Gemm gemm = gemm_for(type, static_cast<uint32_t>(variants.size()));
    if (gemm.twice) {
      if (type == GemmType::int8 || gemm.scales != BlockScales::none) break;
      variants.push_back({name, twice, Trials::only_fresh});
    } else if (gemm.scales == BlockScales::fp32_per_128) {
      if (type != GemmType::fp8) break;
      variants.push_back({.name = name, .needs = needs_of(gemm, 90, 90)});
    } else {
      variants.push_back({name});
    }
  }
  return variants;
}

bool needs_main_tensor_cores(GemmType type) { return type != GemmType::fp32 && type != GemmType::fp64; }

std::vector<std::string> own_checks_of(GemmType type, int architecture) {
  if (needs_main_tensor_cores(type) && !mma_reaches_main_tensor_cores(architecture)) return {};
  // For Hopper, mma_fp8 compiles to FP16 instructions.
  if (type == GemmType::fp8 && architecture == 90) return {"wgmma_fp8"};
  // In the order of GemmType.
  const std::vector<std::string> checks[] = {{"mma_bf16", "wgmma_bf16"},
                                             {"mma_fp16", "wgmma_fp16"},
                                             {"mma_tf32", "wgmma_tf32"},
                                             {"fp32"},
                                             {"fp64", "mma_fp64"},
                                             {"mma_int8", "wgmma_int8"},
                                             {"mma_fp8"},
                                             {},
                                             {}};
  std::vector<std::string> own = checks[static_cast<int>(type)];
  std::erase_if(own, [&](const std::string& check) { return !find_kernel(check)->applies(architecture); });
  return own;
}

Kernel gemm_check(GemmType type, int least_architecture, Heat heat, const std::string& name,
                  const std::string& summary) {
  const auto make = [type](const Trial& trial) {
    const Gemm gemm = gemm_for(type, trial.problem.variant);
    return gemm.twice ? make_twice_routine(gemm, trial) : make_gemm_routine(gemm, trial);
  };
  const auto shape = [type](const Problem& problem) {
    const Gemm gemm = gemm_for(type, problem.variant);
    return gemm.twice ? twice_shape(gemm) : gemm_shape(gemm);
  };
  const auto reference = [type](const Problem& problem, uint32_t /*tile*/, std::span<Word> out) {
    const Gemm gemm = gemm_for(type, problem.variant);
    if (gemm.twice) return twice_reference(gemm, out);
    gemm_reference(gemm, problem.seed, out);
  };
  const auto explain = [type](const Problem& problem, std::span<const Word> expected, std::span<const Word> actual) {
    const Gemm gemm = gemm_for(type, problem.variant);
    return gemm.twice ? explain_twice(gemm, actual) : explain_gemm(gemm, expected, actual);
  };
  return {.name = name,
          .summary = summary,
          .forms = {{.code = ByRoutine{make}}},
          .variants = variants_of(type),
          .shape = shape,
          .reference = reference,
          .needs = needs_of(gemm_for(type, 0), least_architecture),
          .load = {.heat = heat},
          .library = Library{"cuBLASLt", cublaslt_version, std::bind_front(own_checks_of, type)},
          .tensor_use = needs_main_tensor_cores(type) ? TensorUse::at_full_speed : TensorUse::none,
          .explain = explain};
}

const Registration bf16(gemm_check(GemmType::bf16, 80, Heat::power_limit, "gemm_bf16", "cuBLASLt GEMM in BF16"));
const Registration fp16(gemm_check(GemmType::fp16, 70, Heat::power_limit, "gemm_fp16", "cuBLASLt GEMM in FP16"));
const Registration tf32(gemm_check(GemmType::tf32, 80, Heat::power_limit, "gemm_tf32", "cuBLASLt GEMM in TF32"));
const Registration fp32(gemm_check(GemmType::fp32, 70, Heat::none, "gemm_fp32", "cuBLASLt GEMM in FP32"));
const Registration fp64(gemm_check(GemmType::fp64, 70, Heat::none, "gemm_fp64", "cuBLASLt GEMM in FP64"));
const Registration int8(gemm_check(GemmType::int8, 75, Heat::power_limit, "gemm_int8", "cuBLASLt GEMM in INT8"));
const Registration fp8(gemm_check(GemmType::fp8, 89, Heat::power_limit, "gemm_fp8", "cuBLASLt GEMM in FP8"));
const Registration mxfp8(gemm_check(GemmType::mxfp8, 100, Heat::power_limit, "gemm_mxfp8",
                                    "cuBLASLt GEMM in FP8 with block scales"));
const Registration fp4(gemm_check(GemmType::fp4, 100, Heat::power_limit, "gemm_fp4",
                                  "cuBLASLt GEMM in FP4 with block scales"));

}  // namespace
}  // namespace gpusoak

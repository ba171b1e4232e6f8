#include "kernels/gemm/cublaslt.h"

#include <gtest/gtest.h>

namespace gpusoak {
namespace {

/// Has the folders 11, 12 and 13, each with a stand-in of that version.
const std::string kFakes = FAKE_CUBLASLT_FOLDER;

TEST(Cublaslt, LoadsEitherVersionFromAFileOrAFolder) {
  const std::string twelve = kFakes + "/12/libcublasLt.so.12";
  EXPECT_EQ(load_cublaslt(twelve, 13000).version, "12.4.5 (" + twelve + ")");
  EXPECT_EQ(load_cublaslt(kFakes + "/12", 12020).version, "12.4.5 (" + twelve + ")");
  EXPECT_EQ(load_cublaslt(kFakes + "/13/", 13000).version, "13.4.5 (" + kFakes + "/13/libcublasLt.so.13)");
}

TEST(Cublaslt, SaysWhyTheNamedOneWontDoAndTakesNoOther) {
  const std::pair<std::string, std::string> cases[] = {
      {kFakes + "/13", "needs a driver for CUDA 13, and this one is for CUDA 12"},
      {kFakes + "/11/libcublasLt.so.11", "is version 11"},
      {kFakes + "/11", "has no libcublasLt.so.12 or libcublasLt.so.13"},
      {kFakes + "/nothing", "No such file"},
      {kFakes + "/../libfake_driver.so", "is another library"},
  };
  for (const auto& [path, problem] : cases) {
    const Cublaslt result = load_cublaslt(path, 12020);
    EXPECT_FALSE(result.library) << path;
    EXPECT_NE(result.problem.find(problem), std::string::npos) << result.problem;
  }
}

TEST(Cublaslt, OneThatIsTooOldForAFormatOrACardNamesTheVersionThatIsNeeded) {
  Cublaslt found = load_cublaslt(kFakes + "/12", 12020);
  const auto lack = [&](size_t version, GemmType type, int architecture, uint32_t variant = 0) {
    found.number = version;
    return lack_of(found, gemm_for(type, variant), architecture);
  };
  EXPECT_TRUE(lack(120100, GemmType::fp8, 89).starts_with("cuBLASLt 12.1.3"));
  EXPECT_TRUE(lack(120604, GemmType::bf16, 100).starts_with("cuBLASLt 12.8 or later"));
  EXPECT_TRUE(lack(120804, GemmType::fp8, 90, 11).starts_with("cuBLASLt 12.9 or later"));
  EXPECT_EQ(lack(120103, GemmType::fp8, 89) + lack(120001, GemmType::fp8, 90) + lack(120803, GemmType::fp4, 120), "");
}

TEST(Cublaslt, ABuildFindsOneByItself) {
  const Cublaslt result = load_cublaslt("", 0);
  ASSERT_TRUE(result.library) << result.problem;
  EXPECT_NE(result.library->find<void()>("cublasLtMatmul"), nullptr) << result.version;
}

}  // namespace
}  // namespace gpusoak

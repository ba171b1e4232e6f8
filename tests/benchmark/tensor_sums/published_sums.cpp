// published_sums FOLDER: holds the models of the tensor cores against sums that were measured on real cards. The folder
// is model_validation of https://github.com/north-numerical-computing/MATLAB-tensor-core. It exits 1 if any differs.
#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include "kernels/tensor/model.h"

namespace gpusoak {
namespace {

constexpr std::pair<const char*, int> kCards[] = {{"A100", 80}, {"A2", 86},   {"Ada", 89},  {"L40S", 89},
                                                  {"H100", 90}, {"H200", 90}, {"B200", 100}};
constexpr std::pair<const char*, TensorFormat> kFormats[] = {
    {"fp16", kTensorFp16}, {"bf16", kTensorBf16}, {"tf32", kTensorTf32}, {"E4M3", kTensorE4m3}, {"E5M2", kTensorE5m2}};

/// Each number is the bits of an FP32 value.
std::vector<Word> read_words(const std::filesystem::path& path, int base) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("can't read " + path.string());
  std::vector<Word> words;
  for (std::string text; file >> text;) words.push_back(static_cast<Word>(std::stoul(text, nullptr, base)));
  return words;
}

Line line_of(const TensorFormat& format, std::span<const Word> words) {
  Line line(format, std::array<uint64_t, 8>{});
  for (size_t k = 0; k < words.size(); ++k) {
    const auto value = bits_as<float>(words[k]);
    if (value == 0) continue;
    line.values[k] = value;
    line.exponents[k] = static_cast<int16_t>(std::max(std::ilogb(value), 1 - format.bias()));
  }
  return line;
}

bool compare(const std::filesystem::path& root) {
  size_t all = 0;
  size_t all_matched = 0;
  for (const auto& [card, architecture] : kCards) {
    for (const auto& [name, format] : kFormats) {
      if (format.bits == 8 && architecture < 89) continue;
      const std::filesystem::path folder = root / card / name;
      const std::vector<Word> a = read_words(folder / fmt::format("a_{}_{}.txt", card, name), 16);
      const std::vector<Word> b = read_words(folder / fmt::format("b_{}_{}.txt", card, name), 16);
      const std::vector<Word> c = read_words(folder / fmt::format("c_{}_fp32.txt", card), 2);
      const std::vector<Word> d = read_words(folder / fmt::format("d_{}_fp32.txt", card), 2);
      if (d.empty() || c.size() != d.size() || a.size() != b.size() || a.size() / d.size() > format.depth())
        throw std::runtime_error("the files in " + folder.string() + " don't belong together");
      // Hopper's FP8 was measured with wgmma, from zero.
      const bool is_wgmma = architecture == 90 && format.bits == 8;
      const Adder adder = adder_of(architecture, is_wgmma ? TensorPath::wgmma : TensorPath::mma, format);
      const size_t depth = a.size() / d.size();
      size_t matched = 0;
      for (size_t i = 0; i < d.size(); ++i) {
        const Line row = line_of(format, std::span(a).subspan(i * depth, depth));
        const Line column = line_of(format, std::span(b).subspan(i * depth, depth));
        matched += tensor_sum(format, adder, row, column, is_wgmma ? 0 : c[i]) == d[i] ? 1 : 0;
      }
      fmt::print("{} {}: {} of {}\n", card, name, matched, d.size());
      all += d.size();
      all_matched += matched;
    }
  }
  fmt::print("{} of {} sums match.\n", all_matched, all);
  return all_matched == all;
}

}  // namespace
}  // namespace gpusoak

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: published_sums FOLDER");
  return gpusoak::compare(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

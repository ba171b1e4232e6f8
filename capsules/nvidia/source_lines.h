// The source lines of a kernel's instructions, which its code holds if it was compiled with -lineinfo. CUPTI reads
// them.
#pragma once

#include <map>
#include <memory>

#include "capsules/format/capsule.h"
#include "capsules/nvidia/cupti_api.h"
#include "kernels/core/shared_library.h"

namespace gpusoak {

/// "file.cu:12", by offset, for those that have one. `cupti_path` may be empty, to search.
inline std::map<uint32_t, std::string> source_lines(const Bytes& code, const std::string& symbol,
                                                    std::span<const uint32_t> offsets, const std::string& cupti_path) {
  using Text = std::unique_ptr<char, decltype(&std::free)>;
  std::map<uint32_t, std::string> lines;
  for (const std::string& candidate : cupti::candidates(cupti_path)) {
    auto* const get_source = SharedLibrary(candidate).find<cupti::GetSource>("cuptiGetSassToSourceCorrelation");
    if (get_source == nullptr) continue;
    for (const uint32_t offset : offsets) {
      cupti::SourceQuery query{sizeof query, code.data(), symbol.c_str(), code.size(), 0, offset, nullptr, nullptr};
      const int result = get_source(&query);
      const Text file(query.file, std::free);
      const Text folder(query.folder, std::free);
      if (result == cupti::kSuccess && file && query.line > 0)
        lines[offset] = std::filesystem::path(file.get()).filename().string() + ":" + std::to_string(query.line);
    }
    if (!lines.empty()) break;
  }
  return lines;
}

}  // namespace gpusoak

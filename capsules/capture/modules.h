// The machine code that the program has loaded. CUPTI hands it over without saying which module it becomes.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

struct ModuleCode {
  Bytes bytes = {};
  std::vector<std::string> variables = {};
};

/// Any thread may call these, also while it holds a lock of the driver's.
class Modules {
 public:
  void add(std::span<const char> code);
  /// This thread is about to load a module.
  static void expect_new();
  /// It has done so. Triton's kernels share names, so only this tells them apart.
  void assign_latest(CUmodule module);
  void forget(CUmodule module);
  /// Without an assignment, it is the latest code that has this kernel. Null if there is none.
  std::shared_ptr<const ModuleCode> find(CUmodule module, const std::string& symbol);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const ModuleCode>> by_symbol_;
  std::map<CUmodule, std::shared_ptr<const ModuleCode>> by_module_;
};

}  // namespace gpusoak

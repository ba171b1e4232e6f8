// The entry of the capture library. The driver loads it into a program that has CUDA_INJECTION64_PATH set, and CUPTI
// then reports each of the program's calls.
#include <algorithm>

#include "capsules/capture/observer.h"
#include "kernels/core/shared_library.h"

namespace gpusoak {
namespace {

void on_event(void* data, int domain, uint32_t id, const void* details) {
  Observer& observer = *static_cast<Observer*>(data);
  if (domain == cupti::kDriverDomain) observer.on_call(*static_cast<const cupti::Call*>(details));
  if (domain == cupti::kResourceDomain && id == cupti::kModuleLoaded) {
    const cupti::Module& module = *static_cast<const cupti::Resource*>(details)->module;
    observer.modules().add({module.code, module.size});
  }
}

/// Returns why it couldn't, or nothing.
std::string subscribe(Observer& observer) {
  std::vector<std::string> files = cupti::candidates(observer.order().cupti);
  // PyTorch brings its own copy, and two in one process would fight over the driver.
  std::stable_partition(files.begin(), files.end(), [](const std::string& file) {
    return dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
  });
  std::string problem = std::string("CUPTI wasn't found; ") + cupti::kHowToGet;
  for (const std::string& file : files) {
    const SharedLibrary library(file);
    auto* const subscribe = library.find<cupti::Subscribe>("cuptiSubscribe");
    if (subscribe == nullptr) continue;
    void* subscriber = nullptr;
    int result = subscribe(&subscriber, on_event, &observer);
    if (result == cupti::kSuccess) {
      library.find<cupti::EnableCallback>("cuptiEnableCallback")(1, subscriber, cupti::kResourceDomain,
                                                                 cupti::kModuleLoaded);
      result = library.find<cupti::EnableDomain>("cuptiEnableDomain")(1, subscriber, cupti::kDriverDomain);
    }
    if (result == cupti::kSuccess) return "";
    problem = file + " gave error " + std::to_string(result) + "; it may not suit this driver, or a profiler has it";
  }
  return problem;
}

}  // namespace
}  // namespace gpusoak

// NOLINTNEXTLINE(readability-identifier-naming): the driver looks for this name.
extern "C" int InitializeInjection() try {
  using namespace gpusoak;
  Observer* const observer = Observer::instance();
  if (observer == nullptr) return 1;
  observer->adopt();
  const std::string problem = subscribe(*observer);
  if (!problem.empty()) observer->give_up(problem);
  return 1;
} catch (const std::exception&) {
  return 0;
}

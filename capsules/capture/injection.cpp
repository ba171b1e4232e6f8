// The entry of the capture library. The driver loads it into a program that has CUDA_INJECTION64_PATH set, and CUPTI
// then reports each of the program's calls. No error may get out of here into the program.
#include <algorithm>
#include <cstring>

#include "capsules/capture/observer.h"
#include "capsules/nvidia/cupti_api.h"
#include "kernels/core/shared_library.h"

namespace gpusoak {
namespace {

struct Capture {
  explicit Capture(const CaptureOrder& order) : observer(order, modules) {}

  Modules modules;
  Observer observer;
  /// Held all through a recorded launch, so that no other thread starts work on the device meanwhile.
  std::mutex turn;
};

/// The observer's own calls to the driver are reported too, and so may be those that the driver makes for a launch.
thread_local bool is_observing = false;
thread_local std::string_view recorded_call;

void observe(Observer& observer, const cupti::Call& call) {
  const std::string_view name(call.name, std::strcspn(call.name, "_"));
  try {
    if (call.site == cupti::kEnter) {
      observer.enter(name, call.arguments);
    } else {
      observer.leave(name, call.arguments, *call.result == CUDA_SUCCESS);
    }
  } catch (const std::exception& error) {
    observer.give_up(error.what());
  }
}

void on_call(Capture& capture, const cupti::Call& call) {
  const bool has_turn = !recorded_call.empty();
  if (is_observing || (has_turn && call.name != recorded_call)) return;
  if (!has_turn) capture.turn.lock();
  is_observing = true;
  if (!capture.observer.has_given_up()) observe(capture.observer, call);
  is_observing = false;
  recorded_call = capture.observer.is_recording() ? call.name : "";
  if (recorded_call.empty()) capture.turn.unlock();
}

void on_event(void* data, int domain, uint32_t id, const void* details) {
  Capture& capture = *static_cast<Capture*>(data);
  if (domain == cupti::kDriverDomain) on_call(capture, *static_cast<const cupti::Call*>(details));
  if (domain == cupti::kResourceDomain && id == cupti::kModuleLoaded) {
    const cupti::Module& module = *static_cast<const cupti::Resource*>(details)->module;
    capture.modules.add({module.code, module.size});
  }
}

/// Returns why it couldn't, or nothing.
std::string subscribe(const std::string& path, Capture& capture) {
  std::vector<std::string> files = cupti::candidates(path);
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
    int result = subscribe(&subscriber, on_event, &capture);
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
  const char* const text = std::getenv(kCaptureVariable);
  if (text == nullptr) return 1;
  const CaptureOrder order = CaptureOrder::decode(text);
  // Never destroyed: the program goes on calling the driver while it exits.
  Capture& capture = *std::make_unique<Capture>(order).release();
  const std::string problem = subscribe(order.cupti, capture);
  if (!problem.empty()) capture.observer.give_up(problem);
  return 1;
} catch (const std::exception&) {
  return 0;
}

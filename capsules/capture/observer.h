// Where the program's threads come into the library, one at a time. No error may get out of here into the program.
#pragma once

#include <unistd.h>

#include <functional>

#include "capsules/capture/recorder.h"
#include "capsules/nvidia/cupti_api.h"

namespace gpusoak {

class Observer {
 public:
  /// Nothing if the environment has no order. It is never destroyed, since the program goes on calling the driver while
  /// it exits.
  static Observer* instance();

  explicit Observer(CaptureOrder order);

  const CaptureOrder& order() const { return order_; }
  Modules& modules() { return modules_; }
  /// This process has started CUDA. It may be a child of the one that loaded the library for NVTX.
  void adopt() { process_ = getpid(); }
  void on_call(const cupti::Call& call);
  /// Of anything but a call to the driver.
  void tell(const std::function<void(CapsuleRecorder&)>& news);
  /// Nothing more is recorded.
  void give_up(const std::string& why);

 private:
  void guarded(const std::function<void()>& work);

  CaptureOrder order_;
  pid_t process_;
  Modules modules_;
  ProgramState program_{modules_};
  std::unique_ptr<CapsuleRecorder> recorder_;
  /// Held all through a recorded launch, so that no other thread starts work on the device meanwhile.
  std::mutex turn_;
  bool has_given_up_ = false;
};

}  // namespace gpusoak

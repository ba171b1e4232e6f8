// Turns what the order asks for into capsules, and tells the journal. One thread at a time.
#pragma once

#include "capsules/capture/snapshot.h"
#include "capsules/format/capture_journal.h"
#include "kernels/core/interface.h"

namespace gpusoak {

class CapsuleRecorder : public Interface {
 public:
  CapsuleRecorder(const CaptureOrder& order, ProgramState& program) : order_(order), program_(program) {}

  virtual void enter(const DriverCall& call) = 0;
  virtual void leave(const DriverCall& call, bool succeeded) = 0;
  /// Whether other threads have to keep off the device until the call that has just been entered is left.
  virtual bool needs_device_alone() const { return false; }
  /// Of PyTorch's allocator, and of NVTX.
  virtual void note(const MemoryEvent& /*event*/) {}
  virtual void range_begins(uint64_t /*id*/, const char* /*name*/) {}
  virtual void range_ends(uint64_t /*id*/) {}
  virtual void program_ends() {}

  /// The program has been told to end.
  bool has_enough() const { return has_enough_; }

 protected:
  const CaptureOrder& order() const { return order_; }
  ProgramState& program() const { return program_; }
  bool is_wanted(const LaunchCall& call) const;
  void save(Recording& recording);
  void skip(const std::string& title, const std::string& launch, const std::string& why) const;

 private:
  const CaptureOrder& order_;
  ProgramState& program_;
  bool has_enough_ = false;
};

std::unique_ptr<CapsuleRecorder> make_launch_recorder(const CaptureOrder& order, ProgramState& program);
std::unique_ptr<CapsuleRecorder> make_step_recorder(const CaptureOrder& order, ProgramState& program);

}  // namespace gpusoak

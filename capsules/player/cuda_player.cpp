#include "capsules/player/cuda_capsule.h"
#include "capsules/player/disturbances.h"
#include "capsules/player/whole_comparison.h"

namespace gpusoak {
namespace {

class CudaPlayer final : public Player {
 public:
  CudaPlayer(const std::string& uuid, const MemoryRequest& memory, const std::optional<std::string>& sanitizer)
      : patcher_(sanitizer), gpu_(uuid) {
    load_whole_comparison(gpu_.card());
    load_disturbances(gpu_.card());
    const uint64_t testable = gpu_.testable_bytes();
    gpu_.set_workspace(std::min(memory.resolve(testable), testable), 0);
  }

  const Card& card() const override { return gpu_.card(); }
  bool confine(const Placement& closed, double most_seconds, const std::function<void()>& use) override {
    return gpu_.fence().hold(closed, most_seconds, use);
  }
  std::string missing_for_delays() const override { return patcher_ ? patcher_->problem() : "none were asked for"; }
  void reserve(std::span<const Buffer> buffers) override { reservations_.add(buffers); }

  std::unique_ptr<LoadedCapsule> load(const Recording& recording, const Patches& patches) override {
    if (recording.capsule.kind != Capsule::launch) return load_cuda_step(gpu_, reservations_, recording);
    if (patches.any() && !patcher_) throw DeviceError(missing_for_delays());
    return load_cuda_launch(gpu_, reservations_, recording, patcher_, patches);
  }

  std::unique_ptr<Stepper> step_through(const Recording& recording) override {
    return load_cuda_stepper(gpu_, reservations_, recording);
  }

 private:
  std::optional<Patcher> patcher_;
  CudaCard gpu_;
  Reservations reservations_;
};

}  // namespace

std::unique_ptr<Player> open_cuda_player(const std::string& uuid, const MemoryRequest& memory,
                                         const std::optional<std::string>& sanitizer) {
  return std::make_unique<CudaPlayer>(uuid, memory, sanitizer);
}

}  // namespace gpusoak

// A simulated walk: the host computes a few lanes, and every SM gets a copy. It sleeps through most of its time.
#include <algorithm>
#include <thread>

#include "kernels/device/walker.h"

namespace gpusoak {
namespace {

constexpr uint32_t kSimulatedLanes = 4;

class SimulatedWalker final : public Walker {
 public:
  explicit SimulatedWalker(const Card& card) : sms_(card.sm_count) {}

  void start(std::span<const Leg> legs, uint32_t /*legs_at_once*/, std::chrono::duration<double> expected) override {
    started_ = Clock::now();
    end_ = started_ + std::chrono::duration_cast<Clock::duration>(expected);
    digests_ = {.lanes = kSimulatedLanes};
    std::vector<Word> copy;
    for (const Leg& leg : legs) {
      const auto start = Clock::now();
      for (uint32_t lane = 0; lane < kSimulatedLanes; ++lane) copy.push_back(host_digest(leg, lane));
      const double seconds = std::chrono::duration<double>(Clock::now() - start).count() / kSimulatedDuty;
      digests_.leg_seconds.push_back(seconds);
    }
    copies_.assign(sms_, copy);
  }

  bool is_done() override { return Clock::now() >= end_; }

  Digests finish() override {
    std::this_thread::sleep_until(end_);
    digests_.device_seconds = std::chrono::duration<double>(Clock::now() - started_).count();
    for (uint32_t sm = 0; sm < sms_; ++sm) digests_.copies.push_back({sm, copies_[sm]});
    return digests_;
  }

  std::vector<uint64_t> results_of(RowId row, std::span<const RowOperands> operands, uint32_t /*sm*/,
                                   uint32_t lane) override {
    return host_results(row, operands, lane);
  }

 private:
  uint32_t sms_;
  Clock::time_point started_;
  Clock::time_point end_;
  Digests digests_;
  std::vector<std::vector<Word>> copies_;
};

}  // namespace

std::unique_ptr<Walker> open_simulated_walker(const Card& card) { return std::make_unique<SimulatedWalker>(card); }

}  // namespace gpusoak

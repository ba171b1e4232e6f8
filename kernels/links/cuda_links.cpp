// Real GPUs, in one process: their buffers, their peer access, and a thread for each crossing.
#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include "kernels/device/cuda_card.h"
#include "kernels/links/cuda_crossing.h"

namespace gpusoak {
namespace {

/// A card's sending or receiving side.
using Side = std::array<Port, kMostPeers>;
static_assert(2 * kMostPeers * kLanes * kWindowWords * sizeof(Word) < kLeastWorkspace,
              "the link checks must take no more memory than a card's own");

struct LinkedCard {
  int device = 0;
  Card card = {};
  Side sending = {};
  Side receiving = {};
  Stream heating = make_stream();
  DeviceArray<Word> scratch = device_array<Word>(kScratchWords);
};

LinkedCard open_card(const std::string& uuid) {
  const int device = cuda_ordinal(uuid);
  GPUSOAK_CUDA(cudaSetDevice(device));
  GPUSOAK_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  int sm_count = 0;
  GPUSOAK_CUDA(cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, device));
  return {device, {.sm_count = static_cast<uint32_t>(sm_count)}};
}

/// Crossings that have this end on the same card take its ports in turn.
End end_of(const LinkedCard& card, const Side& side, std::span<const Crossing> all, size_t which, uint32_t Pair::*end) {
  const auto shares = [&](const Crossing& other) { return other.pair.*end == all[which].pair.*end; };
  return {card.device, card.card.sm_count,
          side.at(static_cast<size_t>(std::ranges::count_if(all.first(which), shares)))};
}

void heat(const LinkedCard& card, const std::atomic<bool>& done) {
  constexpr int kLaunchesAtOnce = 16;
  GPUSOAK_CUDA(cudaSetDevice(card.device));
  while (!done) {
    for (int i = 0; i < kLaunchesAtOnce; ++i)
      enqueue_stress(Stress::heat, card.scratch.get(), card.card, card.heating.get());
    GPUSOAK_CUDA(cudaStreamSynchronize(card.heating.get()));
  }
}

class CudaLinks final : public Links {
 public:
  explicit CudaLinks(std::span<const std::string> uuids) {
    for (const std::string& uuid : uuids) cards_.push_back(open_card(uuid));
  }

  bool connect(const Pair& pair) override {
    const Accesses needed = accesses_of(pair);
    for (const auto& [device, peer] : needed) {
      int offered = 0;
      GPUSOAK_CUDA(cudaDeviceCanAccessPeer(&offered, device, peer));
      if (offered == 0) return false;
    }
    allow(needed);
    return true;
  }

  std::vector<CrossingOutcome> run(std::span<const Crossing> crossings, std::chrono::microseconds time,
                                   bool hot) override {
    Accesses needed;
    for (const Crossing& crossing : crossings) needed.merge(accesses_of(crossing.pair));
    allow(needed);

    std::atomic<bool> done = !hot;
    std::vector<std::future<void>> heaters;
    for (size_t i = 0; hot && i < cards_.size(); ++i)
      heaters.push_back(std::async(std::launch::async, heat, std::cref(cards_[i]), std::cref(done)));
    std::vector<std::future<CrossingOutcome>> running;
    running.reserve(crossings.size());
    for (size_t i = 0; i < crossings.size(); ++i)
      running.push_back(std::async(std::launch::async, [=, this] { return run_one(crossings, i, time); }));
    for (const auto& each : running) each.wait();
    done = true;

    std::vector<CrossingOutcome> outcomes;
    outcomes.reserve(running.size());
    for (auto& each : running) outcomes.push_back(each.get());
    for (auto& heater : heaters) heater.get();
    return outcomes;
  }

 private:
  /// Pairs of a device, and a peer whose memory it reaches into.
  using Accesses = std::set<std::pair<int, int>>;

  /// The sender stores into the receiver's memory, and the receiver loads from the sender's.
  Accesses accesses_of(const Pair& pair) const {
    const int sender = cards_.at(pair.from).device;
    const int receiver = cards_.at(pair.to).device;
    if (sender == receiver) return {};
    return {{sender, receiver}, {receiver, sender}};
  }

  /// Only a node with more cards than one of them can have as peers ever takes an access away again.
  void allow(const Accesses& needed) {
    Accesses spare;
    if (cards_.size() > kMostPeers + 1)
      std::ranges::set_difference(allowed_, needed, std::inserter(spare, spare.end()));
    for (const auto& access : spare) {
      GPUSOAK_CUDA(cudaSetDevice(access.first));
      GPUSOAK_CUDA(cudaDeviceDisablePeerAccess(access.second));
      allowed_.erase(access);
    }
    for (const auto& access : needed) {
      if (allowed_.contains(access)) continue;
      GPUSOAK_CUDA(cudaSetDevice(access.first));
      GPUSOAK_CUDA(cudaDeviceEnablePeerAccess(access.second, 0));
      allowed_.insert(access);
    }
  }

  CrossingOutcome run_one(std::span<const Crossing> all, size_t which, std::chrono::microseconds time) const {
    const LinkedCard& sender = cards_.at(all[which].pair.from);
    const LinkedCard& receiver = cards_.at(all[which].pair.to);
    int has_atomics = 1;
    if (sender.device != receiver.device) {
      GPUSOAK_CUDA(
          cudaDeviceGetP2PAttribute(&has_atomics, cudaDevP2PAttrNativeAtomicSupported, sender.device, receiver.device));
    }
    return cross(all[which], end_of(sender, sender.sending, all, which, &Pair::from),
                 end_of(receiver, receiver.receiving, all, which, &Pair::to), has_atomics != 0, time);
  }

  std::vector<LinkedCard> cards_;
  Accesses allowed_;
};

}  // namespace

std::unique_ptr<Links> open_cuda_links(std::span<const std::string> uuids) {
  return std::make_unique<CudaLinks>(uuids);
}

}  // namespace gpusoak

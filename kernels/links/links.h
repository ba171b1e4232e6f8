// The hardware seam of the link checks: data crosses from one GPU's memory into another's, and the receiver compares
// every word. The data is a function of seed, sender, receiver and address, so the host knows each word too.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/core/fault.h"
#include "kernels/core/interface.h"
#include "kernels/device/simulated_gpu.h"

namespace gpusoak {

/// peer_copy uses the copy engines. In peer_access the receiver's SMs load, and the sender's store and add atomically.
enum class LinkCheck : uint32_t { peer_copy, peer_access };
constexpr LinkCheck kLinkChecks[] = {LinkCheck::peer_copy, LinkCheck::peer_access};
constexpr const char* kLinkCheckNames[] = {"peer_copy", "peer_access"};

constexpr const char* name_of(LinkCheck check) { return kLinkCheckNames[static_cast<size_t>(check)]; }

constexpr std::optional<LinkCheck> link_check_named(std::string_view name) {
  for (const LinkCheck check : kLinkChecks) {
    if (name == name_of(check)) return check;
  }
  return std::nullopt;
}

/// Without NVSwitches, CUDA lets a card have no more peers than this at one time.
constexpr size_t kMostPeers = 8;

/// An ordered pair of cards, by their places in the list that was opened. Both ends may be one card.
struct Pair {
  uint32_t from = 0;
  uint32_t to = 0;

  bool operator==(const Pair&) const = default;
};

/// One batch of one check over one pair.
struct Crossing {
  LinkCheck check = LinkCheck::peer_copy;
  Pair pair = {};
  uint64_t seed = 0;
  std::optional<Fault> fault = {};
  bool is_timed = false;  ///< it runs alone, for its speed

  /// Word n of the sender's buffer is word n of this.
  Input data() const { return {seed, pair.from << 16 | pair.to}; }
};

struct WrongLinkWord {
  uint32_t index = 0;  ///< in the sender's buffer
  Word actual = 0;
};

struct CrossingOutcome {
  uint32_t trials = 0;
  uint32_t failures = 0;
  uint32_t planted = 0;
  double bytes_per_second = 0;  ///< the comparison included; 0 if it wasn't timed, or couldn't be
  std::optional<WrongLinkWord> wrong_word = {};
};

class Links : public Interface {
 public:
  /// False if the driver offers this pair no peer access. Throws a DeviceError if it does, and can't set it up.
  virtual bool connect(const Pair& pair) = 0;
  /// Runs the crossings side by side, over pairs that could be connected. No card may have over kMostPeers of them in
  /// one direction. With `hot`, kernels that draw power run on each card meanwhile. A `time` of zero is for
  /// self-tests: it runs the fewest trials that include every way of launching them.
  virtual std::vector<CrossingOutcome> run(std::span<const Crossing> crossings, std::chrono::microseconds time,
                                           bool hot) = 0;
};

std::unique_ptr<Links> open_cuda_links(std::span<const std::string> uuids);
std::unique_ptr<Links> open_simulated_links(std::vector<SimulatedGpu> gpus);

}  // namespace gpusoak

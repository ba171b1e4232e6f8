#include "daemon/supervisor/loan.h"

#include "daemon/supervisor/places.h"
#include "daemon/supervisor/recorder.h"
#include "daemon/support/control_socket.h"
#include "daemon/support/exit.h"
#include "daemon/support/log.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr double kLeaseSeconds = 8;
constexpr auto kRenewal = 2s;
constexpr auto kPatience = 10s;
/// Until the monitor has seen the daemon's workers go.
constexpr auto kSettling = 300ms;

/// The daemon has its own inventory, watch and verdicts.
bool concerns_lender(const Fact& fact) {
  return std::holds_alternative<Suspected>(fact) || std::holds_alternative<Settled>(fact) ||
         std::holds_alternative<Counted>(fact) || std::holds_alternative<Voided>(fact) ||
         std::holds_alternative<Missed>(fact);
}

}  // namespace

std::optional<std::filesystem::path> Loan::find_lender(const Config& config) {
  if (!config.is_burn_in_or_check()) return std::nullopt;
  // Injected faults or not, real GPUs are the real daemon's to lend.
  Config same_gpus = config;
  same_gpus.injections.clear();
  for (const std::filesystem::path& directory : daemon_dirs(same_gpus)) {
    try {
      const auto answer = ask_daemon(directory / kControlSocket, json_text({{"command", "identify"}}));
      if (answer && Json::parse(*answer) == Json{{"serves", true}, {"simulated", config.simulated()}}) return directory;
    } catch (const Refusal& refusal) {
      log::warning("{}; the GPUs that it is testing will count as busy", refusal.what());
    }
  }
  return std::nullopt;
}

Loan::Loan(const std::filesystem::path& lender, std::vector<std::string> uuids)
    : socket_(lender / kControlSocket),
      name_(fmt::format("burn-in:{:08x}", random_number() >> 32)),
      uuids_(std::move(uuids)),
      thread_([this](const std::stop_token& stop) { keep(stop); }) {}

std::optional<Json> Loan::ask(const Json& request) const {
  try {
    if (const auto answer = ask_daemon(socket_, json_text(request), kRenewal)) return Json::parse(*answer);
  } catch (const Refusal&) {
    // A daemon that doesn't answer is asked again at the next renewal.
  }
  return std::nullopt;
}

void Loan::keep(const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  while (!stop.stop_requested()) {
    const std::optional<Json> answer =
        ask({{"command", "pause"}, {"hold", name_}, {"gpus", uuids_}, {"expire", kLeaseSeconds}});
    if (!settled_ && (!answer || answer->value("free", true) || std::chrono::steady_clock::now() - start > kPatience)) {
      std::this_thread::sleep_for(kSettling);
      settled_ = true;
    }
    hand_over();
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, stop, settled_ ? kRenewal : 20ms, [&] { return !undelivered_ && !entries_.empty(); });
  }
  hand_over();
  ask({{"command", "resume"}, {"hold", name_}, {"gpus", Json::array()}});
}

void Loan::offer(const std::vector<LedgerEntry>& entries, std::vector<Incident> incidents) {
  const std::scoped_lock lock(mutex_);
  for (const LedgerEntry& entry : entries) {
    if (concerns_lender(entry.fact)) entries_.add(entry);
  }
  incidents_ = std::move(incidents);
  wake_.notify_all();
}

std::optional<Handover> Loan::take_offer() {
  const std::scoped_lock lock(mutex_);
  if (entries_.empty()) return std::nullopt;
  return Handover{random_number(), entries_.take(), incidents_};
}

void Loan::hand_over() {
  if (!undelivered_) undelivered_ = take_offer();
  while (undelivered_) {
    const std::optional<Json> answer = ask({{"command", "adopt"}, {"handover", undelivered_}});
    if (!answer || answer->contains("error")) return;
    undelivered_ = take_offer();
  }
}

std::vector<Handover> Loan::end() {
  thread_ = {};
  std::vector<Handover> left;
  for (const std::optional<Handover>& handover : {undelivered_, take_offer()}) {
    if (handover) left.push_back(*handover);
  }
  return left;
}

}  // namespace gpusoak

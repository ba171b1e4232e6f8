// What the link worker reports, and whom trouble on a link counts against.
//
// The ledger has no targets of its own for links. Each end gets a suspicion that names the others, so the verdicts,
// `clear` and a loan need nothing new.
#include <algorithm>

#include "daemon/ledger/link_blame.h"
#include "daemon/supervisor/node.h"

namespace gpusoak {
namespace {

std::string serial_of(const Gpu& gpu) { return gpu.identity().serial.empty() ? "unknown" : gpu.identity().serial; }

}  // namespace

void Node::hear_of_links(const Lease& lease, const Message& message) {
  if (const auto* topology = std::get_if<Topology>(&message)) take_topology(lease, *topology);
  if (const auto* crossed = std::get_if<Crossed>(&message)) take_crossed(lease, *crossed);
  if (std::holds_alternative<LinkPassDone>(message)) end_link_pass(lease);
}

void Node::take_topology(const Lease& lease, const Topology& topology) {
  for (const std::string& uuid : lease.uuids) gpus_.at(uuid).work.phase = "links";
  for (const auto& [pair, access, error] : topology.pairs) {
    Link& link = gpus_.at(lease.uuids.at(pair.from)).work.links[lease.uuids.at(pair.to)];
    link.access = access;
    link.error = error;
  }
}

void Node::take_crossed(const Lease& lease, const Crossed& crossed) {
  for (const std::string& uuid : ends_of(lease)) {
    Work& work = gpus_.at(uuid).work;
    work.last_trial = recorder_.now();
    work.busy_seconds += crossed.seconds;
  }
  for (const PairResult& result : crossed.pairs) {
    Gpu& sender = gpus_.at(lease.uuids.at(result.pair.from));
    Gpu& receiver = gpus_.at(lease.uuids.at(result.pair.to));
    Link::Checked& checked = sender.work.links[receiver.uuid()].checks[crossed.check];
    checked.tally += result.tally;
    checked.bytes_per_second.add(result.bytes_per_second);
    receiver.work.planted += result.planted;
    if (!result.wrong_word) continue;
    suspect_link({sender.uuid(), receiver.uuid()}, IncidentKind::link_mismatch,
                 {.kernel = name_of(crossed.check), .seed = crossed.seed},
                 fmt::format("the link from {} to {} corrupted data: {} was wrong in {} of {} trials, and word {} is "
                             "{}, not {}; their serial numbers are {} and {}",
                             sender.name(), receiver.name(), name_of(crossed.check), result.tally.failures,
                             result.tally.trials, result.wrong_word->offset, result.wrong_word->actual,
                             result.wrong_word->expected, serial_of(sender), serial_of(receiver)));
  }
}

void Node::end_link_pass(const Lease& lease) {
  for (const std::string& uuid : lease.uuids) {
    Gpu& gpu = gpus_.at(uuid);
    gpu.worker.link_error.clear();
    for (auto& [receiver, link] : gpu.work.links) {
      if (std::ranges::count(lease.uuids, receiver) > 0) link.passed_at = seconds_run();
    }
  }
  blame_links();
}

void Node::suspect_link(const std::set<std::string>& ends, IncidentKind kind, const TrialRecord& trial,
                        const std::string& text) {
  if (std::ranges::any_of(ends, [&](const std::string& end) { return gpus_.at(end).standing.has_failed(); })) return;
  for (const std::string& end : ends) {
    const Gpu& gpu = gpus_.at(end);
    Suspected suspicion{recorder_.new_id(), kind, trial, text, {ends.begin(), ends.end()}};
    std::erase(suspicion.partners, end);
    const auto is_the_same = [&](const EntryOf<Suspected>& open) {
      return open.fact.kind == kind && open.fact.partners == suspicion.partners;
    };
    if (std::ranges::any_of(gpu.standing.all<Suspected>(), is_the_same)) continue;
    recorder_.append(gpu, suspicion);
    recorder_.record(gpu, suspicion);
  }
}

void Node::blame_links() {
  LinkFailures failures;
  for (const auto& [uuid, gpu] : gpus_) {
    for (const auto& [receiver, link] : gpu.work.links) {
      const bool has_failed_end = gpu.standing.has_failed() || gpus_.at(receiver).standing.has_failed();
      if (link.tally().trials > 0 && !has_failed_end) failures[{uuid, receiver}] = link.tally().failures;
    }
  }
  for (const auto& [uuid, gpu] : gpus_) {
    if (!gpu.standing.latest<Suspected>()) continue;
    std::vector<std::string> partners = partners_that_blame(uuid, failures);
    if (partners.empty()) continue;
    for (std::string& partner : partners) partner = std::to_string(gpus_.at(partner).identity().index);
    investigator_.conclude(
        gpu, IncidentKind::link_mismatch, {}, Resolution::convicted,
        fmt::format("its links with GPUs {} corrupt data, and their other links are clean", join(partners)));
  }
}

void Node::explain_link_suspicions(const Gpu& partner, const std::string& why) {
  for (const auto& [uuid, gpu] : gpus_) {
    for (const auto& [open, time, run] : gpu.standing.all<Suspected>()) {
      if (std::ranges::count(open.partners, partner.uuid()) == 0) continue;
      recorder_.settle(gpu, open, Resolution::explained,
                       fmt::format("{}; it isn't blamed, because {}", open.text, why));
    }
  }
}

void Node::forget_links_of(Gpu& gpu) {
  explain_link_suspicions(gpu, gpu.name() + " has been cleared");
  gpu.work.links.clear();
  gpu.worker.link_error.clear();
  for (auto& [uuid, other] : gpus_) {
    other.work.links.erase(gpu.uuid());
    other.worker.upsets_links &= other.standing.latest<Suspected>().has_value();
  }
}

std::set<std::string> Node::ends_of(const Lease& lease) const {
  std::set<std::string> ends;
  for (const Pair& pair : lease.underway) ends.insert({lease.uuids.at(pair.from), lease.uuids.at(pair.to)});
  return ends;
}

std::string Node::underway_text(const Lease& lease, const TrialRecord& trial) const {
  if (lease.underway.size() != 1) return trial.kernel + " between several GPUs";
  const Pair& pair = lease.underway.front();
  return fmt::format("{} on the link from {} to {}", trial.kernel, gpus_.at(lease.uuids.at(pair.from)).name(),
                     gpus_.at(lease.uuids.at(pair.to)).name());
}

bool Node::link_worker_failed(const Lease& lease, const Fatal& fatal, const std::optional<TrialRecord>& running) {
  using enum DeviceError::Cause;
  if (!running || (fatal.cause != kernel && fatal.cause != unknown && fatal.cause != comparison)) {
    recorder_.warn(gpus_.at(lease.uuids.front()), "the link worker gave up: " + fatal.text);
    return false;
  }
  const bool crashed = fatal.cause != comparison;
  suspect_link(
      ends_of(lease), crashed ? IncidentKind::crash : IncidentKind::blind_comparison, *running,
      fmt::format("{} {}: {}", underway_text(lease, *running), crashed ? "crashed" : "can't be trusted", fatal.text));
  for (const std::string& end : ends_of(lease)) gpus_.at(end).worker.upsets_links = true;
  return true;
}

void Node::link_worker_hung(const Lease& lease, const TrialRecord& trial) {
  for (const std::string& end : ends_of(lease)) {
    Gpu& gpu = gpus_.at(end);
    gpu.worker.upsets_links = is_burn_in();
    investigator_.conclude(gpu, IncidentKind::hang, trial, Resolution::unresolved,
                           underway_text(lease, trial) + " hung");
  }
}

void Node::link_worker_unusable(const Lease& lease, const std::string& why) {
  for (const std::string& uuid : lease.uuids) gpus_.at(uuid).worker.link_error = why;
}

std::string Node::link_obstacle_of(const Gpu& gpu) const {
  if (link_checks_.empty()) return "";
  if (!gpu.worker.link_error.empty()) return "the link checks can't start: " + gpu.worker.link_error;
  for (const auto& [receiver, link] : gpu.work.links) {
    const Gpu& partner = gpus_.at(receiver);
    if (link.access == PeerAccess::broken && partner.is_usable() && !partner.standing.has_failed())
      return fmt::format("its link to {} should have peer access, and it fails to start: {}", partner.name(),
                         link.error);
  }
  return "";
}

std::set<std::string> Node::cards_awaiting_links() const {
  // A daemon can't make two GPUs be idle together.
  if (!is_burn_in() || link_checks_.empty()) return {};
  std::vector<const Gpu*> hopefuls = gpus();
  std::erase_if(hopefuls, [&](const Gpu* gpu) {
    const Reason reason = judge(gpu->standing, standing_, situation_of(*gpu)).reason;
    const bool may_still_pass = (reason == Reason::untested && !gpu->watch.cooling) || reason == Reason::below_spec;
    return !gpu->may_be_linked() || (reason != Reason::none && !may_still_pass);
  });
  std::set<std::string> awaiting;
  for (const Gpu* const from : hopefuls) {
    for (const Gpu* const to : hopefuls) {
      const auto link = from->work.links.find(to->uuid());
      const bool is_tested = link != from->work.links.end() && link->second.passed_at;
      if (!is_tested && (from != to || config_.loopback)) awaiting.insert({from->uuid(), to->uuid()});
    }
  }
  return awaiting;
}

}  // namespace gpusoak

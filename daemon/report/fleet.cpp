#include "daemon/report/fleet.h"

#include <fmt/core.h>

#include <set>

#include "daemon/report/report_json.h"

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(FailedCard, (), (gpu, uuid, serial, incident, reason, finding, suspect_sms))
BOOST_DESCRIBE_STRUCT(NodeFinding, (), (gpus, verdict, reason_code, text))
BOOST_DESCRIBE_STRUCT(SpeedShare, (), (gpu, share))
BOOST_DESCRIBE_STRUCT(NodeSpeeds, (), (host, kernels, slowest))
BOOST_DESCRIBE_STRUCT(Outlier, (ReportedVerdict), (host, file, gpus, findings, failures, link_ends))
BOOST_DESCRIBE_STRUCT(FleetWarning, (), (host, text))
BOOST_DESCRIBE_STRUCT(LeastTried, (), (host, gpu, exposure_seconds))
BOOST_DESCRIBE_STRUCT(NodeReport::Past, (), (faults, warnings, worst))
BOOST_DESCRIBE_STRUCT(RankedNode, (), (host, verdict, exposure_seconds, history))
BOOST_DESCRIBE_STRUCT(VerdictCounts, (), (pass, inconclusive, fail))
BOOST_DESCRIBE_STRUCT(Fleet, (Mode),
                      (format, verdict, made, oldest, newest, nodes, gpus, counts, least_tried, outliers, ranking,
                       speeds, warnings, next_steps))

namespace {

std::string short_name(const std::string& host) { return host.substr(0, host.find('.')); }

void add_missing(std::vector<NodeReport>& reports, std::span<const std::string> expected) {
  // A scheduler's name for a node, which usually names the file, needn't be its host name.
  std::set<std::string> seen;
  for (NodeReport& report : reports) {
    const std::string stem = std::filesystem::path(report.file).stem();
    if (std::ranges::count(expected, stem) > 0) report.host = stem;
    seen.insert({report.host, short_name(report.host)});
  }
  for (const std::string& host : expected) {
    if (seen.insert(host).second)
      reports.emplace_back(NodeReport{{}, {}, "", host}).discount(Discount::missing, "there is no report from it");
  }
}

/// A card can vouch for one node only. Simulated cards have the same UUIDs everywhere, so their run tells them apart.
void refuse_repeated_cards(std::vector<NodeReport>& reports) {
  std::map<std::string, std::string> files;  // by card
  for (NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const std::string identity = card.uuid.starts_with("GPU-") ? card.uuid : card.uuid + report.run;
      const auto [first, is_new] = files.try_emplace(identity, report.file);
      if (!is_new && report.verdict == Verdict::pass)
        report.discount(Discount::duplicate, fmt::format("its GPU {} is in {} too", card.uuid, first->second));
    }
  }
}

/// Each card has its own reason, and those with the same one share a finding.
std::vector<NodeFinding> findings_of(const NodeReport& report) {
  std::vector<NodeFinding> findings;
  for (const NodeReport::Card& card : report.cards) {
    if (card.verdict == Verdict::pass) continue;
    const bool is_link_end = card.has_corrupt_link && card.verdict != Verdict::fail;
    auto same = std::ranges::find(findings, card.finding, &NodeFinding::text);
    if (same == findings.end()) {
      same = findings.insert(same, {{},
                                    is_link_end ? Verdict::fail : card.verdict,
                                    is_link_end ? name_of(Reason::link_mismatch) : card.reason_code.name,
                                    card.finding});
    }
    same->gpus.push_back(card.index);
  }
  const bool has_own_reason = findings.empty() || report.is_discounted(Discount::simulated);
  if (has_own_reason) findings.push_back({{}, report.verdict, report.reason_code.name, report.reason});
  if (!report.problem.empty() && std::ranges::count(findings, report.problem, &NodeFinding::text) == 0)
    findings.push_back({{}, Verdict::inconclusive, name_of(Reason::unavailable), report.problem});
  std::ranges::stable_sort(findings, std::greater(), &NodeFinding::verdict);
  return findings;
}

Outlier outlier_of(const NodeReport& report) {
  Outlier outlier{report, report.host, report.file, {}, findings_of(report)};
  for (const NodeReport::Card& card : report.cards) {
    if (card.verdict != Verdict::pass) outlier.gpus.push_back(card.index);
    if (card.verdict != Verdict::fail && !card.has_corrupt_link) continue;
    (card.verdict == Verdict::fail ? outlier.failures : outlier.link_ends)
        .push_back({card.index, card.uuid, card.serial, card.incident, card.reason, card.finding, card.suspect_sms});
  }
  return outlier;
}

NextStep bundle_step(std::span<const NodeReport> reports) {
  constexpr size_t kMostCommands = 10;
  NextStep step{"Make a file for the vendor from each failed node's report."};
  for (const NodeReport& report : reports) {
    std::vector<int> gpus;
    for (const NodeReport::Card& card : report.cards) {
      if (card.has_corrupt_link || (card.verdict == Verdict::fail && card.is_in_its_report)) gpus.push_back(card.index);
    }
    if (gpus.empty() || step.commands.size() == kMostCommands) continue;
    const std::string name = std::filesystem::path(report.file).stem().string() + ".tar.gz";
    step.commands.push_back(fmt::format("gpusoak export --bundle {} --gpus {} {}", shell_word(name),
                                        join_numbers(gpus, ","), shell_word(report.file)));
  }
  return step;
}

std::vector<NextStep> steps_for(const Fleet& fleet, std::span<const NodeReport> reports) {
  std::vector<NextStep> steps;
  if (fleet.counts.fail > 0) steps.push_back({"Keep the nodes that failed out of production."});
  if (const NextStep bundles = bundle_step(reports); !bundles.commands.empty()) steps.push_back(bundles);
  if (std::ranges::any_of(fleet.outliers, [](const Outlier& node) { return node.reason_code == Reason::below_spec; }))
    steps.push_back({"For a card that is below_spec, check its cooling, power and slot before you return it."});
  if (fleet.counts.inconclusive > 0)
    steps.push_back(
        {"Remove the cause that each inconclusive node gives, and burn it in again with the same options."});
  if (fleet.nodes == 0) steps.push_back({"Name the files that gpusoak burn-in --json wrote, or their folder."});
  if (!fleet.warnings.empty())
    steps.push_back({"Look into the warnings. They change no verdict unless you set a limit."});
  return steps;
}

/// A GPU whose report gives no exposure counts as having none.
std::optional<LeastTried> least_tried_of(std::span<const NodeReport> reports) {
  std::optional<LeastTried> least;
  for (const NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const double seconds = card.exposure_seconds.value_or(0);
      if (card.verdict == Verdict::pass && (!least || seconds < least->exposure_seconds))
        least = {report.host, card.index, seconds};
    }
  }
  return least;
}

double least_exposure(const NodeReport& report) {
  const auto least = std::ranges::min_element(report.cards, {}, &NodeReport::Card::exposure_seconds);
  return least == report.cards.end() ? 0 : least->exposure_seconds.value_or(0);
}

/// By verdict, then by history, then by how little was tested.
std::vector<RankedNode> ranking_of(std::span<const NodeReport> reports) {
  std::vector<RankedNode> ranking;
  ranking.reserve(reports.size());
  for (const NodeReport& report : reports)
    ranking.push_back({report.host, report.verdict, least_exposure(report), report.past});
  std::ranges::stable_sort(ranking, std::greater(), [](const RankedNode& node) {
    const std::optional<NodeReport::Past>& known = node.history.or_default();
    const NodeReport::Past past = known.value_or(NodeReport::Past());
    return std::tuple(node.verdict, past.faults, past.warnings, !known, -node.exposure_seconds);
  });
  return ranking;
}

}  // namespace

Fleet summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts, UnixTime now) {
  Fleet fleet;
  fleet.made = {now};
  fleet.warnings = repeated_hosts(reports);
  refuse_repeated_cards(reports);
  add_missing(reports, expected_hosts);
  const bool any_real =
      std::ranges::any_of(reports, [](const NodeReport& report) { return !report.cards.empty() && !report.simulated; });
  for (NodeReport& report : reports) {
    if (any_real && report.simulated) report.discount(Discount::simulated, "its GPUs were simulated");
  }
  std::ranges::sort(reports, [](const NodeReport& a, const NodeReport& b) {
    return std::tie(b.verdict, a.host) < std::tie(a.verdict, b.host);
  });

  for (const NodeReport& report : reports) {
    constexpr size_t VerdictCounts::*kCounts[] = {&VerdictCounts::pass, &VerdictCounts::inconclusive,
                                                  &VerdictCounts::fail};
    ++(fleet.counts.*kCounts[static_cast<size_t>(report.verdict)]);
    if (const std::optional<Moment> ended = Moment::unless_never(report.ended)) {
      fleet.oldest = std::min(*ended, fleet.oldest.value_or(*ended));
      fleet.newest = std::max(*ended, fleet.newest.value_or(*ended));
    }
    fleet.gpus += report.cards.size();
    fleet.simulated |= report.simulated;
    fleet.injected |= report.injected;
    if (report.verdict != Verdict::pass) fleet.outliers.push_back(outlier_of(report));
  }
  if (!reports.empty()) fleet.verdict = reports.front().verdict;
  fleet.nodes = reports.size();
  fleet.least_tried = least_tried_of(reports);
  fleet.ranking = ranking_of(reports);
  fleet.speeds = compare_speeds(reports);
  std::ranges::move(fleet_warnings(reports), std::back_inserter(fleet.warnings));
  fleet.next_steps = steps_for(fleet, reports);
  return fleet;
}

Json fleet_json(const Fleet& fleet) { return fleet; }

}  // namespace gpusoak

#include "daemon/cli/node_access.h"

#include "daemon/ledger/job_file.h"
#include "daemon/ledger/state_file.h"
#include "daemon/report/history_report.h"
#include "daemon/report/report.h"
#include "daemon/supervisor/places.h"
#include "daemon/supervisor/stored_node.h"
#include "daemon/support/control_socket.h"

namespace gpusoak {

std::optional<Json> ask(const Config& config, const char* socket, const Json& request) {
  for (const std::filesystem::path& directory : daemon_dirs(config)) {
    const std::optional<std::string> line = ask_daemon(directory / socket, json_text(request));
    if (!line) continue;
    Json answer = Json::parse(*line);
    if (answer.contains("error")) throw UsageError(answer.at("error"));
    return answer;
  }
  return std::nullopt;
}

void keep_gpus(Json& report, const std::vector<std::string>& names) {
  std::erase_if(report.at("gpus").get_ref<Json::array_t&>(), [&](const Json& gpu) {
    return !names.empty() && !names_gpu(names, {gpu.at("gpu"), gpu.at("uuid")});
  });
}

void narrow(Json& report, const std::vector<std::string>& names) {
  const Json& kept = report.at("gpus");
  if (names.empty() || kept.empty()) return;
  std::vector<GpuIdentity> known;
  for (const Json& gpu : kept) known.push_back({gpu.at("gpu"), gpu.at("uuid")});
  check_gpu_names(names, known);
  keep_gpus(report, names);
  const Json worst = *std::max_element(kept.begin(), kept.end(),
                                       [](const Json& a, const Json& b) { return verdict_of(a) < verdict_of(b); });
  for (const char* key : {"verdict", "reason_code", "reason"}) report[key] = worst.at(key);
  for (const Json& gpu : kept) {
    if (verdict_of(report) != Verdict::fail && !gpu.at("corrupt_link").is_null())
      add_judgement(report, {Reason::link_mismatch, gpu.at("corrupt_link")});
  }
  report["drain"] = std::any_of(kept.begin(), kept.end(), [](const Json& gpu) { return gpu.at("drain") == true; });
  report["problem"] = nullptr;
  const auto is_kept = [&](const Json& index) {
    return std::any_of(kept.begin(), kept.end(), [&](const Json& gpu) { return gpu.at("gpu") == index; });
  };
  Json links = Json::array();
  for (const Json& link : report.at("links")) {
    if (is_kept(link.at("from")) || is_kept(link.at("to"))) links.push_back(link);
  }
  report["links"] = links;
}

std::optional<Json> stored_report(const Config& config, const std::filesystem::path& file, bool pictures) {
  Config of_all_gpus = config;
  of_all_gpus.gpus.clear();
  std::optional<Json> report;
  try {
    view_stored_node(of_all_gpus, file, [&](const NodeStatus& node) { report = make_report(node, pictures); });
  } catch (const DamagedState& damage) {
    log::warning("{} is damaged: {}", file.string(), damage.what());
  }
  return report;
}

std::optional<Json> stored_drain(const Config& config) {
  for (const std::filesystem::path& file : existing_state_files(config)) {
    std::optional<Json> report = stored_report(config, file, !config.html.empty());
    if (!report || report->at("drain") == false) continue;
    narrow(*report, config.gpus);
    if (report->at("drain") == true) return report;
  }
  return std::nullopt;
}

std::vector<CardHistory> history_of_gpus(const std::filesystem::path& file, UnixTime since,
                                         std::span<const std::string> names) {
  std::vector<CardHistory> cards = read_history(file, since);
  std::vector<GpuIdentity> known;
  known.reserve(cards.size());
  for (const CardHistory& card : cards) known.push_back(card.identity);
  check_gpu_names(names, known);
  std::erase_if(cards, [&](const CardHistory& card) { return !names.empty() && !names_gpu(names, card.identity); });
  return cards;
}

TimeSpan asked_time(const Config& config) {
  const UnixTime until = config.until.value_or(unix_now());
  const UnixTime since = std::max(0.0, config.since.value_or(until - 30 * kSecondsPerDay));
  if (since > until)
    throw UsageError(fmt::format("--since is {}, which is after {}", iso_time(since), iso_time(until)));
  return {since, until};
}

Json trouble_in_asked_time(const Config& config) {
  const auto [since, until] = asked_time(config);
  Json history = {{"since", iso_time(since)}, {"until", iso_time(until)}, {"events", nullptr}};
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  try {
    std::vector<CardHistory> cards = files.empty() ? std::vector<CardHistory>() : read_history(files.front(), since);
    // A card that was first seen later has no history of that time, which isn't the same as a clean one.
    std::erase_if(cards,
                  [&](const CardHistory& card) { return card.drivers.empty() || card.drivers.front().time > until; });
    for (CardHistory& card : cards) card.drop_after(until);
    if (!cards.empty()) history["events"] = trouble_json(cards, since);
  } catch (const std::runtime_error& error) {
    log::warning("the report will have no history: {}", error.what());
  }
  return history;
}

void name_suspect_jobs(Json& report, const Config& config) try {
  constexpr size_t kNamed = 10;
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  for (Json& gpu : report.at("gpus")) {
    if (files.empty() || gpu.at("first_failure").is_null()) continue;
    const Json& start = gpu.at("suspect_since");
    const UnixTime since = start.is_null() ? 0 : parse_iso_time(start).value_or(0);
    const std::vector<JobRecord> jobs = read_jobs(job_file_of(files.front()), gpu.at("uuid"), since, unix_now());
    if (jobs.empty()) continue;
    std::vector<std::string> ids;
    for (const JobRecord& job : std::span(jobs).last(std::min(kNamed, jobs.size()))) ids.push_back(job.id);
    const std::string others = jobs.size() > kNamed ? fmt::format(", and {} earlier ones", jobs.size() - kNamed) : "";
    const Json step = {{"text", fmt::format("Don't trust the results of these jobs: {}{}.", join(ids), others)},
                       {"commands", Json::array()}};
    Json& steps = gpu.at("next_steps");
    steps.insert(steps.begin() + (steps.empty() ? 0 : 1), step);
  }
} catch (const std::runtime_error& error) {
  log::warning("the suspect jobs can't be named: {}", error.what());
}

}  // namespace gpusoak

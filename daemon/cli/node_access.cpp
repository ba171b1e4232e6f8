#include "daemon/cli/node_access.h"

#include <boost/algorithm/string/trim.hpp>
#include <fstream>

#include "daemon/cli/output.h"
#include "daemon/ledger/job_file.h"
#include "daemon/ledger/state_file.h"
#include "daemon/report/history_report.h"
#include "daemon/report/narrowing.h"
#include "daemon/report/timeline.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/control_socket.h"

namespace gpusoak {
namespace {

/// Empty if it can't be read.
std::string firmware_text(const char* name) {
  std::string text;
  std::getline(std::ifstream(std::filesystem::path("/sys/class/dmi/id") / name), text);
  return boost::trim_copy(text);
}

void name_suspect_jobs(Report& report, const std::filesystem::path& state_file) try {
  constexpr size_t kNamed = 10;
  for (GpuReport& gpu : report.gpus) {
    if (!gpu.first_failure) continue;
    const UnixTime since = gpu.suspect_since.value_or(Moment()).time;
    const std::vector<JobRecord> jobs = read_jobs(job_file_of(state_file), gpu.uuid, since, unix_now());
    if (jobs.empty()) continue;
    std::vector<std::string> ids;
    for (const JobRecord& job : std::span(jobs).last(std::min(kNamed, jobs.size()))) ids.push_back(job.id);
    const std::string others = jobs.size() > kNamed ? fmt::format(", and {} earlier ones", jobs.size() - kNamed) : "";
    const NextStep step{fmt::format("Don't trust the results of these jobs: {}{}.", join(ids), others)};
    std::vector<NextStep>& steps = gpu.next_steps;
    steps.insert(steps.begin() + (steps.empty() ? 0 : 1), step);
  }
} catch (const std::runtime_error& error) {
  log::warning("the suspect jobs can't be named: {}", error.what());
}

}  // namespace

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

std::optional<Report> daemons_report(const Config& config, Detail detail) {
  const auto answer = ask(config, kStatusSocket, {{"command", "status"}, {"pictures", detail == Detail::pictures}});
  return answer ? std::optional(report_from_json(*answer)) : std::nullopt;
}

void narrow_to_named(Report& report, const std::vector<std::string>& names) {
  if (names.empty() || report.gpus.empty()) return;
  std::vector<GpuIdentity> known;
  known.reserve(report.gpus.size());
  for (const GpuReport& gpu : report.gpus) known.push_back(gpu.identity());
  check_gpu_names(names, known);
  narrow(report, [&](const GpuReport& gpu) { return names_gpu(names, gpu.identity()); });
}

std::optional<Report> stored_report(const Config& config, const std::filesystem::path& file, Detail detail,
                                    Recall recall) {
  Config of_all_gpus = config;
  of_all_gpus.gpus.clear();
  std::optional<Report> report;
  try {
    view_stored_node(of_all_gpus, file, recall, [&](const NodeStatus& node) { report = make_report(node, detail); });
  } catch (const DamagedState& damage) {
    log::warning("{} is damaged: {}", file.string(), damage.what());
  }
  return report;
}

std::optional<Report> stored_drain(const Config& config) {
  for (const std::filesystem::path& file : existing_state_files(config)) {
    std::optional<Report> report = stored_report(config, file, detail_for(config), Recall::unfit_cards);
    if (!report || !report->drain) continue;
    narrow_to_named(*report, config.gpus);
    if (report->drain) return report;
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

AskedHistory trouble_in_asked_time(const Config& config) {
  const TimeSpan asked = asked_time(config);
  const UnixTime since = asked.since;
  const UnixTime until = asked.until;
  AskedHistory history{{since}, {until}};
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  try {
    std::vector<CardHistory> cards = files.empty() ? std::vector<CardHistory>() : read_history(files.front(), since);
    // A card that was first seen later has no history of that time, which isn't the same as a clean one.
    std::erase_if(cards,
                  [&](const CardHistory& card) { return card.drivers.empty() || card.drivers.front().time > until; });
    for (CardHistory& card : cards) card.drop_after(until);
    if (!cards.empty()) history.events = trouble_of(cards, since);
  } catch (const std::runtime_error& error) {
    log::warning("the report will have no history: {}", error.what());
  }
  return history;
}

void add_local_facts(Report& report, const Config& config, Detail detail) {
  report.serials = {firmware_text("product_serial"), firmware_text("board_serial"), firmware_text("chassis_serial")};
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  if (files.empty()) return;
  name_suspect_jobs(report, files.front());
  if (detail == Detail::pictures) add_timelines(report, read_timelines(files.front(), unix_now()));
}

}  // namespace gpusoak

#include "daemon/report/report_json.h"

#include <fmt/core.h>

#include "daemon/support/exit.h"
#include "daemon/support/files.h"
#include "daemon/support/parsing.h"

template <class Value>
struct nlohmann::adl_serializer<gpusoak::ByNumber<Value>> {
  static void to_json(json& out, const gpusoak::ByNumber<Value>& values) {
    out = json::object();
    for (const auto& [number, value] : values) out[std::to_string(number)] = value;
  }
  static void from_json(const json& in, gpusoak::ByNumber<Value>& values) {
    for (const auto& [key, value] : in.get_ref<const json::object_t&>())
      value.get_to(values[static_cast<uint32_t>(gpusoak::parse_integer(key, 0, UINT32_MAX))]);
  }
};

/// A reading that this release doesn't know is left out.
template <>
struct nlohmann::adl_serializer<gpusoak::Ranges> {
  static void to_json(json& out, const gpusoak::Ranges& ranges) {
    out = json::object();
    for (const auto& [reading, range] : ranges) out[name_of(reading)] = {range.lowest, range.mean, range.highest};
  }
  static void from_json(const json& in, gpusoak::Ranges& ranges) {
    for (const auto& [name, range] : in.get_ref<const json::object_t&>()) {
      if (const auto reading = gpusoak::named<gpusoak::Reading>(name))
        ranges[*reading] = {range.at(0), range.at(1), range.at(2)};
    }
  }
};

template <>
struct nlohmann::adl_serializer<gpusoak::Trace::Point> {
  static void to_json(json& out, const gpusoak::Trace::Point& point) {
    out = {point.seconds, point.temperature, point.power};
  }
  static void from_json(const json& in, gpusoak::Trace::Point& point) {
    in.at(0).get_to(point.seconds);
    in.at(1).get_to(point.temperature);
    in.at(2).get_to(point.power);
  }
};

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(TrialCounts, (), (trials, failures, run_trials, run_failures))
BOOST_DESCRIBE_STRUCT(SubjectReport, (TrialCounts), (kernel, by_blocks_per_sm, by_block_size))
BOOST_DESCRIBE_STRUCT(CheckReport, (SubjectReport),
                      (failure_ratio_upper_bound, fresh_operations, fresh_operations_per_sm, rarest_defect_seen,
                       operations_per_second, bytes_per_second))
BOOST_DESCRIBE_STRUCT(ReproducerReport, (SubjectReport), (bug))
BOOST_DESCRIBE_STRUCT(InstructionReport, (),
                      (name, pipe, results_per_sm, exposure_seconds, laps, suspect_sms, wrong_lanes))
BOOST_DESCRIBE_STRUCT(HealthWarning, (), (code, text))
BOOST_DESCRIBE_STRUCT(MissedLimit, (), (kind, name, bound, time))
BOOST_DESCRIBE_STRUCT(Trouble, (), (gpu, uuid, time, event, text, fault))
BOOST_DESCRIBE_STRUCT(Period, (), (from, to))
BOOST_DESCRIBE_STRUCT(JobPeriod, (Period), (name, count))
BOOST_DESCRIBE_STRUCT(Timeline, (), (tests, tested_days, jobs, events))
BOOST_DESCRIBE_STRUCT(GpuReport, (ReportedVerdict, TrialCounts),
                      (gpu, uuid, model, serial, pci, vbios, part_number, short_reason, drain, warnings, next_steps,
                       state, phase, holds, last_pass, last_tested, kernels, reproducers, failure_ratio_upper_bound,
                       untested, not_applicable, capsules_not_run, voted_instead, reaches_tensor_cores, sms,
                       sms_covered, memory_covered_bytes, faults_planted, instructions, exposure_seconds,
                       least_tried_instruction, first_failure, suspect_since, suspect_sms, wrong_tiles_by_sm,
                       corrupt_link, link_partners, missed_limits, incident_count, incidents, telemetry, ecc_mode,
                       max_temperature_celsius, max_power_watts, health_warnings, readings_under_load, sm_ids, trace,
                       timeline, counters))
BOOST_DESCRIBE_STRUCT(LinkCheckReport, (Tally), (bytes_per_second))
BOOST_DESCRIBE_STRUCT(LinkReport, (Tally), (from, to, state, error, kernels, access))
BOOST_DESCRIBE_STRUCT(NodeProblem, (), (cause, text))
BOOST_DESCRIBE_STRUCT(NodeSerials, (), (system, board, chassis))
BOOST_DESCRIBE_STRUCT(AskedHistory, (), (since, until, events))
BOOST_DESCRIBE_STRUCT(Report, (ReportedVerdict, Mode),
                      (format, host, started, ended, seconds, version, build, driver, seed, drain, finished, node_gpus,
                       serials, problem, next_steps, warnings, libraries, selected_kernels, deselected_kernels, gpus,
                       links, history, process))

namespace {

constexpr size_t kReportLimit = 16 << 20;

void require_fields(const Json& object, std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    if (!object.contains(name)) throw UsageError(fmt::format("it lacks the field '{}'", name));
  }
}

/// Gives a card of an earlier release's report the facts that it had in another form.
void upgrade(GpuReport& gpu) {
  if (gpu.short_reason.empty()) gpu.short_reason = gpu.reason_code.name;
  gpu.drain |= gpu.verdict == Verdict::fail;
  if (gpu.health_warnings) return;
  // The first release recorded only the last reading.
  for (const auto& [reading, value] : gpu.telemetry.readings) gpu.readings_under_load[reading] = {value, value, value};
}

}  // namespace

void to_json(Json& out, const Moment& moment) { out = moment.text(); }

void from_json(const Json& in, Moment& moment) {
  const std::optional<UnixTime> time = parse_iso_time(in.get<std::string>());
  if (!time) throw Json::other_error::create(501, in.dump() + " isn't a time", &in);
  moment.time = *time;
}

Json report_json(const Report& report) { return report; }

Report report_from_json(const Json& in) { return in.get<Report>(); }

Report read_saved_report(const std::filesystem::path& path) try {
  const std::string text = read_file(path, kReportLimit);
  if (text.empty()) throw UsageError("it is empty");
  const Json json = parse_within_limits(text);
  require_fields(json, {"format"});
  if (json.at("format") != 1) throw UsageError("its format is " + json_text(json.at("format")) + ", not 1");
  require_fields(json, {"host", "verdict", "simulated", "injected", "selected_kernels", "gpus"});
  for (const Json& gpu : json.at("gpus")) require_fields(gpu, {"gpu", "verdict", "kernels"});
  Report report = report_from_json(json);
  if (report.gpus.empty() && report.verdict == Verdict::pass) throw UsageError("it passes no GPU");
  report.node_gpus = std::max(report.node_gpus, report.gpus.size());
  for (GpuReport& gpu : report.gpus) {
    upgrade(gpu);
    report.drain |= gpu.drain;
    if (gpu.verdict > report.verdict) report.take(gpu);
  }
  return report;
} catch (const Json::exception& error) {
  throw UsageError(problem_text(error));
}

}  // namespace gpusoak

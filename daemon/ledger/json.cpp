#include "daemon/ledger/json.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(Concentration, (), (observed, expected))
BOOST_DESCRIBE_STRUCT(WrongPlaces, (), (sms, lanes))
BOOST_DESCRIBE_STRUCT(DataSpread, (), (variant, seed, extent, by_tile))
BOOST_DESCRIBE_STRUCT(AddressSpread, (), (first, is_only, first_slots, log_chance))
BOOST_DESCRIBE_STRUCT(Evidence, (), (failures, reruns, by_sm, data, address, by_instruction, named_sms, search))
BOOST_DESCRIBE_STRUCT(Judgement, (), (reason, text))
BOOST_DESCRIBE_STRUCT(Found, (), (identity, driver))
BOOST_DESCRIBE_STRUCT(Gone, (), (retired))
BOOST_DESCRIBE_STRUCT(Suspected, (), (id, kind, trial, text, partners, link_failures))
BOOST_DESCRIBE_STRUCT(Settled, (), (id, kind, resolution, text, kernel, versions, boot, outvoted_sms))
BOOST_DESCRIBE_STRUCT(Blind, (), (why, over))
BOOST_DESCRIBE_STRUCT(Counted, (), (subject, more))
BOOST_DESCRIBE_STRUCT(Voided, (), (checks, why))
BOOST_DESCRIBE_STRUCT(EccBaseline, (), (errors))
BOOST_DESCRIBE_STRUCT(Limit, (), (kind, name, bound, bounds_by_pair))
BOOST_DESCRIBE_STRUCT(Missed, (), (limit, text, over))
BOOST_DESCRIBE_STRUCT(Cleared, (), (state_lost_at))
BOOST_DESCRIBE_STRUCT(StateLost, (), (why))
BOOST_DESCRIBE_STRUCT(Judged, (), (judgement, options))
BOOST_DESCRIBE_STRUCT(Noted, (), (code, text))
BOOST_DESCRIBE_STRUCT(LogRead, (), (boot, sequence))

namespace {

class SizeCheck final : public Json::json_sax_t {
 public:
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*name*/) override { return true; }
  bool start_object(size_t /*size*/) override { return nest(1) && count(); }
  bool start_array(size_t /*size*/) override { return nest(1) && count(); }
  bool end_object() override { return nest(-1); }
  bool end_array() override { return nest(-1); }
  /// The real parse reports it.
  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kDeepest = 32;
  /// A report of 64 GPUs that have all failed has about 400,000.
  static constexpr int kMostValues = 500'000;

  bool nest(int step) {
    depth_ += step;
    if (depth_ > kDeepest)
      throw Json::other_error::create(501, fmt::format("it is nested over {} levels deep", kDeepest), nullptr);
    return true;
  }

  bool count() {
    ++values_;
    if (values_ > kMostValues)
      throw Json::other_error::create(501, fmt::format("it has over {} values", kMostValues), nullptr);
    return true;
  }

  int depth_ = 0;
  int values_ = 0;
};

template <class Name, class Value>
Json by_name(const std::map<Name, Value>& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name_of(name)] = value;
  return object;
}

template <class Name, class Value>
void read_by_name(const Json& object, std::map<Name, Value>& values) {
  for (const auto& [text, value] : object.get<std::map<std::string, Value>>()) {
    if (const std::optional<Name> name = named<Name>(text)) values[*name] = value;
  }
}

}  // namespace

Json parse_within_limits(std::string_view text) {
  SizeCheck check;
  Json::sax_parse(text, &check);
  return Json::parse(text);
}

std::string problem_text(const Json::exception& error) {
  if (const auto* const syntax = dynamic_cast<const Json::parse_error*>(&error))
    return fmt::format("it is cut short, or isn't JSON, at byte {}", syntax->byte);
  const std::string what = error.what();
  const std::string text = what.substr(what.find("] ") + 2);
  return dynamic_cast<const Json::other_error*>(&error) != nullptr ? text : "a field is missing or wrong: " + text;
}

void to_json(Json& out, const Telemetry& telemetry) {
  out = {{"readings", by_name(telemetry.readings)}, {"throttled", by_name(telemetry.throttled)}};
}

void from_json(const Json& in, Telemetry& telemetry) {
  telemetry = {};
  read_by_name(in.value("readings", Json::object()), telemetry.readings);
  read_by_name(in.value("throttled", Json::object()), telemetry.throttled);
}

void to_json(Json& out, const SubjectName& subject) {
  out["kernel"] = subject.kernel();
  out["bug"] = subject.bug();
}

void from_json(const Json& in, SubjectName& subject) { subject = {in.value("kernel", ""), in.value("bug", "")}; }

/// Most checks have none, and their totals are written every few seconds.
void to_json(Json& out, const Evidence& evidence) {
  out = nullptr;
  if (!evidence.is_empty()) to_json<Evidence>(out, evidence);
}

void from_json(const Json& in, Evidence& evidence) {
  from_json<Evidence>(in.is_null() ? Json::object() : in, evidence);
}

void to_json(Json& out, const LedgerEntry& entry) {
  out = {{"time", entry.time}, {"target", entry.target}, {"run", entry.run}, {"kind", kFactNames[entry.fact.index()]}};
  std::visit([&](const auto& fact) { out["fact"] = fact; }, entry.fact);
}

void from_json(const Json& in, LedgerEntry& entry) {
  const auto kind = std::ranges::find(kFactNames, in.at("kind").get<std::string>()) - kFactNames.begin();
  entry = {in.at("time"), in.at("target"), in.at("run"),
           alternative_from_json<Fact>(static_cast<size_t>(kind), in.at("fact"))};
}

}  // namespace gpusoak

#include "capsules/format/capture_journal.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "capsules/format/capsule.h"

namespace gpusoak {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepChoice, kind, range_name, first_launch, last_launch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaptureOrder, folder, journal, patterns, launch, step, most_bytes, stop_after, cupti)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaptureEvent, kind, title, launch, text)

using Json = nlohmann::json;

uint64_t CaptureOrder::size_limit() const {
  if (most_bytes > 0) return most_bytes;
  return step.kind == StepChoice::none ? uint64_t{4} << 30 : kMostCapsuleBytes;
}

std::string CaptureOrder::encode() const { return Json(*this).dump(); }

CaptureOrder CaptureOrder::decode(const std::string& text) { return Json::parse(text); }

std::string over_size_limit(uint64_t most_bytes) {
  return "its memory is over the limit of " + std::to_string(most_bytes >> 20) + " MiB, which --max-size sets";
}

void append_to_journal(const std::string& journal, const CaptureEvent& event) {
  std::ofstream(journal, std::ios::app) << Json(event).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<CaptureEvent> read_journal(const std::string& journal) {
  std::vector<CaptureEvent> events;
  std::ifstream file(journal);
  for (std::string line; std::getline(file, line) && !file.eof();) events.push_back(Json::parse(line));
  return events;
}

bool has_enough(const CaptureOrder& order) {
  const auto is_capsule = [](const CaptureEvent& event) {
    return event.kind == CaptureEvent::recorded || event.kind == CaptureEvent::drafted;
  };
  return order.stop_after > 0 && std::ranges::count_if(read_journal(order.journal), is_capsule) >= order.stop_after;
}

}  // namespace gpusoak

#include "capsules/format/capture_journal.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace gpusoak {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaptureOrder, folder, journal, patterns, launch, most_bytes, cupti)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaptureEvent, kind, title, launch, text)

using Json = nlohmann::json;

std::string CaptureOrder::encode() const { return Json(*this).dump(); }

CaptureOrder CaptureOrder::decode(const std::string& text) { return Json::parse(text); }

void append_to_journal(const std::string& journal, const CaptureEvent& event) {
  std::ofstream(journal, std::ios::app) << Json(event).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<CaptureEvent> read_journal(const std::string& journal) {
  std::vector<CaptureEvent> events;
  std::ifstream file(journal);
  for (std::string line; std::getline(file, line) && !file.eof();) events.push_back(Json::parse(line));
  return events;
}

}  // namespace gpusoak

#include "capsules/format/capsule_json.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/mp11/algorithm.hpp>
#include <nlohmann/json.hpp>

namespace gpusoak {

using Json = nlohmann::json;

struct CapsuleFormat1 {
  std::string symbol;
  std::string title;
  std::string program;
  RecordingCard card;
  RecordedLaunch launch;
  Bytes parameters;
  std::vector<Pointer> pointers;
  Blob code;
  std::vector<Buffer> buffers;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Blob, bytes, chunks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ByteRange, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferRange, buffer, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Buffer, address, variable, module, before, after, unwritten)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pointer, argument, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedLaunch, grid, block, cluster, shared_bytes, cooperative)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordingCard, uuid, model, architecture, sm_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryArea, address, bytes, rows, pitch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelNode, module, symbol, title, launch, pointers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CopyNode, to, from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FillNode, to, value, unit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UploadNode, to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DownloadNode, from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CapsuleFormat1, symbol, title, program, card, launch, parameters, pointers, code,
                                   buffers)

namespace {

constexpr ptrdiff_t kMostValues = 2'000'000;
/// In the order of NodeAction, and of Capsule::Kind.
constexpr std::array kActionNames = {"kernel", "copy", "fill", "upload", "download", "join"};
constexpr std::array kCapsuleKindNames = {"launch", "step", "draft"};

size_t place_of_kind(const Json& name, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) throw BadCapsule("it or one of its nodes is of an unknown kind");
  return found - names.begin();
}

/// Counting first bounds the memory that the parser can take.
template <class Document>
Document read_document(std::span<const uint8_t> text) try {
  const auto begins_value = [](uint8_t letter) { return letter == '[' || letter == '{' || letter == ','; };
  if (std::ranges::count_if(text, begins_value) > kMostValues) throw BadCapsule("it has too many values");
  return Json::parse(text.begin(), text.end()).get<Document>();
} catch (const Json::exception& error) {
  throw BadCapsule(error.what());
} catch (const boost::algorithm::hex_decode_error&) {
  throw BadCapsule("a kernel's parameters aren't hexadecimal");
}

}  // namespace

void to_json(Json& out, const JoinNode& /*join*/) { out = Json::object(); }
void from_json(const Json& /*in*/, JoinNode& /*join*/) {}

void to_json(Json& out, const CapsuleNode& node) {
  std::visit([&](const auto& action) { out = action; }, node.action);
  if (const KernelNode* const kernel = node.kernel())
    out["parameters"] = boost::algorithm::hex_lower(std::string(kernel->parameters.begin(), kernel->parameters.end()));
  out.update({{"kind", kActionNames[node.action.index()]},
              {"after", node.after},
              {"allocated", node.allocated},
              {"outputs", node.outputs},
              {"varies", node.varies},
              {"data", node.data},
              {"seconds", node.seconds}});
}

void from_json(const Json& in, CapsuleNode& node) {
  boost::mp11::mp_with_index<kActionNames.size()>(place_of_kind(in.at("kind"), kActionNames), [&](auto kind) {
    node.action = in.get<std::variant_alternative_t<kind, NodeAction>>();
  });
  if (auto* const kernel = std::get_if<KernelNode>(&node.action))
    boost::algorithm::unhex(in.at("parameters").get<std::string>(), std::back_inserter(kernel->parameters));
  in.at("after").get_to(node.after);
  in.at("allocated").get_to(node.allocated);
  in.at("outputs").get_to(node.outputs);
  in.at("varies").get_to(node.varies);
  in.at("data").get_to(node.data);
  in.at("seconds").get_to(node.seconds);
}

void to_json(Json& out, Capsule::Kind kind) { out = kCapsuleKindNames[kind]; }
void from_json(const Json& in, Capsule::Kind& kind) {
  kind = static_cast<Capsule::Kind>(place_of_kind(in, kCapsuleKindNames));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Capsule, kind, title, program, card, modules, buffers, nodes, digests, restored,
                                   wanted)

std::string capsule_document(const Capsule& capsule) {
  return Json(capsule).dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Capsule capsule_in_document(std::span<const uint8_t> text) { return read_document<Capsule>(text); }

Capsule capsule_in_format_1(std::span<const uint8_t> text) {
  const auto old = read_document<CapsuleFormat1>(text);
  return {.title = old.title,
          .program = old.program,
          .card = old.card,
          .modules = {old.code},
          .buffers = old.buffers,
          .nodes = {{KernelNode{0, old.symbol, old.title, old.launch, old.parameters, old.pointers}}}};
}

}  // namespace gpusoak

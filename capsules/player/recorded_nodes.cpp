#include "capsules/player/recorded_nodes.h"

#include "capsules/nvidia/driver.h"
#include "capsules/player/pieces.h"

namespace gpusoak {

void RecordedNodes::Unload::operator()(CUmodule module) const { GPUSOAK_DRIVER_FUNCTION(cuModuleUnload)(module); }

RecordedNodes::RecordedNodes(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
    : gpu_(gpu), recording_(recording), addresses_(recording.capsule.buffers, reservations, gpu.ordinal()) {
  const Capsule& capsule = recording.capsule;
  for (const Bytes& code : recording.code) {
    CUmodule loaded = nullptr;
    GPUSOAK_DRIVER(cuModuleLoadData, &loaded, code.data());
    modules_.emplace_back(loaded);
  }
  for (uint32_t node = 0; node < capsule.nodes.size(); ++node) {
    if (const KernelNode* const kernel = capsule.nodes[node].kernel())
      kernels_.try_emplace(node, *kernel, module(kernel->module), gpu.card());
    if (std::holds_alternative<UploadNode>(capsule.nodes[node].action))
      uploads_.try_emplace(node, gpu, recording.data[node]);
  }
  uint64_t bytes = 0;
  for (const Buffer& buffer : capsule.buffers) {
    live_.push_back(address_of(buffer));
    copy_offsets_.push_back(bytes);
    bytes += (buffer.before.bytes + kPieceAlignment - 1) / kPieceAlignment * kPieceAlignment;
  }
  copy_ = device_array<uint8_t>(bytes);
  upload_copy();
  GPUSOAK_CUDA(cudaDeviceSynchronize());
}

void RecordedNodes::upload_copy() const {
  for (const BufferRange& range : recording_.capsule.all_memory())
    gpu_.upload(kept(range), recording_.before[range.buffer]);
}

uint8_t* RecordedNodes::address_of(const Buffer& buffer) const {
  CUdeviceptr address = buffer.address;
  size_t bytes = buffer.before.bytes;
  if (!buffer.variable.empty())
    GPUSOAK_DRIVER(cuModuleGetGlobal, &address, &bytes, module(buffer.module), buffer.variable.c_str());
  if (bytes != buffer.before.bytes) throw DeviceError("one of its variables has another size than in its code");
  return bits_as<uint8_t*>(address);
}

uint8_t* RecordedNodes::address_of(const MemoryArea& area) const {
  const BufferRange first = recording_.capsule.ranges_at(area.extent()).front();
  return recording_.capsule.buffers[first.buffer].variable.empty() ? bits_as<uint8_t*>(area.address) : live(first);
}

std::vector<LivePiece> RecordedNodes::live_pieces(std::span<const BufferRange> pieces) const {
  std::vector<LivePiece> placed;
  for (const BufferRange& piece : pieces) placed.push_back({live(piece), piece.bytes});
  return placed;
}

std::vector<PiecePair> RecordedNodes::pairs_in(std::span<const BufferRange> ranges) const {
  std::vector<PiecePair> pairs;
  for (const BufferRange& piece : cut_into_pieces(ranges)) pairs.push_back({live(piece), kept(piece), piece.bytes});
  return pairs;
}

void RecordedNodes::enqueue(uint32_t node, cudaStream_t stream) const {
  const NodeAction& action = recording_.capsule.nodes[node].action;
  if (const auto* launch = std::get_if<KernelNode>(&action)) kernel(node).enqueue(launch->launch.shared_bytes, stream);
  const auto write = [&](const MemoryArea& to, const uint8_t* from, uint64_t from_pitch, Word pattern) {
    enqueue_write({address_of(to), from, to.bytes, to.rows, to.pitch, from_pitch, pattern}, stream);
  };
  if (const auto* copy = std::get_if<CopyNode>(&action)) write(copy->to, address_of(copy->from), copy->from.pitch, 0);
  if (const auto* upload = std::get_if<UploadNode>(&action))
    write(upload->to, uploads_.at(node).get().data(), upload->to.bytes, 0);
  if (const auto* fill = std::get_if<FillNode>(&action))
    write(fill->to, nullptr, 0, fill->value * (fill->unit == 1 ? 0x01010101 : fill->unit == 2 ? 0x00010001 : 1));
}

Bytes RecordedNodes::read(const BufferRange& range) const {
  const DeviceArray<uint8_t> staging = device_array<uint8_t>(range.bytes);
  enqueue_write({staging.get(), live(range), range.bytes}, gpu_.stream());
  return gpu_.download(staging.get(), range.bytes);
}

}  // namespace gpusoak

#include "capsules/capture/modules.h"

#include <elf.h>

#include <cstring>

namespace gpusoak {
namespace {

/// Newer compilers give variables a type of NVIDIA's own.
constexpr int kCudaObject = 13;

thread_local std::weak_ptr<const ModuleCode> latest_of_thread;

template <class Record>
Record record_at(std::span<const char> code, uint64_t offset) {
  Record record{};
  if (offset <= code.size() && sizeof record <= code.size() - offset)
    std::memcpy(&record, &code[offset], sizeof record);
  return record;
}

/// The names that the code defines, with their types. The driver has accepted it, so it is well formed.
std::vector<std::pair<std::string, int>> symbols_of(std::span<const char> code) {
  std::vector<std::pair<std::string, int>> symbols;
  const auto header = record_at<Elf64_Ehdr>(code, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return symbols;
  const auto section = [&](uint64_t index) {
    return record_at<Elf64_Shdr>(code, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    for (uint64_t offset = 0; offset < table.sh_size; offset += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(code, table.sh_offset + offset);
      const uint64_t name = section(table.sh_link).sh_offset + symbol.st_name;
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0 || name >= code.size()) continue;
      symbols.emplace_back(std::string(&code[name], strnlen(&code[name], code.size() - name)),
                           ELF64_ST_TYPE(symbol.st_info));
    }
  }
  return symbols;
}

}  // namespace

void Modules::add(std::span<const char> code) {
  const auto module = std::make_shared<ModuleCode>(ModuleCode{{code.begin(), code.end()}});
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, type] : symbols_of(code)) {
    if (type == STT_FUNC) by_symbol_[name] = module;
    if (type == STT_OBJECT || type == kCudaObject) module->variables.push_back(name);
  }
  latest_of_thread = module;
}

void Modules::assign_latest(CUmodule module) {
  const std::scoped_lock lock(mutex_);
  by_module_[module] = latest_of_thread.lock();
  latest_of_thread.reset();
}

void Modules::forget(CUmodule module) {
  const std::scoped_lock lock(mutex_);
  by_module_.erase(module);
}

std::shared_ptr<const ModuleCode> Modules::find(CUmodule module, const std::string& symbol) {
  const std::scoped_lock lock(mutex_);
  const auto assigned = by_module_.find(module);
  if (assigned != by_module_.end() && assigned->second) return assigned->second;
  const auto named = by_symbol_.find(symbol);
  return named == by_symbol_.end() ? nullptr : named->second;
}

void Modules::expect_new() { latest_of_thread.reset(); }

}  // namespace gpusoak

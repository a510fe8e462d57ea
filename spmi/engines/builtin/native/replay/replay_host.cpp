#include "replay_host.h"

#include <algorithm>

namespace spmi {
namespace {

constexpr size_t kSlabBytes = 64 << 10; // what the JIT's arena normally asks for
constexpr size_t kMaxSpareSlabs = 256;

} // namespace

void parse_option(Bytes text, Options& options) {
    size_t equals = std::min(text.find('='), text.size());
    options[std::string(text.substr(0, equals))] = text.substr(std::min(equals + 1, text.size()));
}

ReplayHost::~ReplayHost() {
    for (void* slab : spare_slabs_) {
        std::free(slab);
    }
}

void ReplayHost::configure(Bytes recorded) {
    if (recorded_ && *recorded_ == recorded) {
        return;
    }
    recorded_ = recorded;
    current_.clear();
    for (size_t end; (end = recorded.find('\0')) != Bytes::npos; recorded.remove_prefix(end + 1)) {
        if (!is_output_option(recorded.substr(0, std::min(end, recorded.find('='))))) {
            parse_option(recorded.substr(0, end), current_);
        }
    }
    for (const auto& [name, value] : forced_) {
        current_[name] = value;
    }
    jit_.start(&interfaces_[starts_++ % 2]);
}

const char* ReplayHost::lookup(const char* name, const char* kind) {
    if (starts_ == 1) {
        read_[name] = kind;
    }
    auto option = current_.find(Bytes(name));
    return option == current_.end() || option->second.empty() ? nullptr : option->second.c_str();
}

void ReplayHost::handle(host::getIntConfigValue& call) {
    const char* text = lookup(call.name, "integer");
    call.ret = text ? static_cast<u32>(std::strtoul(text, nullptr, 16)) : call.fallback;
}

void ReplayHost::handle(host::getStringConfigValue& call) {
    const char* text = lookup(call.name, "text");
    call.ret = text ? strdup(text) : nullptr;
}

void ReplayHost::handle(host::freeStringConfigValue& call) {
    std::free(pointer_to<void>(call.value));
}

void ReplayHost::handle(host::allocateMemory& call) {
    call.ret = address_of(std::malloc(call.size));
}

void ReplayHost::handle(host::freeMemory& call) {
    std::free(pointer_to<void>(call.block));
}

void ReplayHost::handle(host::allocateSlab& call) {
    *call.actualSize = std::max<u64>(call.size, kSlabBytes);
    if (*call.actualSize == kSlabBytes && !spare_slabs_.empty()) {
        call.ret = address_of(spare_slabs_.back());
        spare_slabs_.pop_back();
    } else {
        call.ret = address_of(std::malloc(*call.actualSize));
    }
}

void ReplayHost::handle(host::freeSlab& call) {
    if (call.actualSize == kSlabBytes && spare_slabs_.size() < kMaxSpareSlabs) {
        spare_slabs_.push_back(pointer_to<void>(call.slab));
    } else {
        std::free(pointer_to<void>(call.slab));
    }
}

} // namespace spmi

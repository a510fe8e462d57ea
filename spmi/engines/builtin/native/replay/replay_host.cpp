#include "replay_host.h"

#include <algorithm>

namespace spmi {
namespace {

constexpr size_t kSlabBytes = 64 << 10; // what the JIT's arena normally asks for
constexpr size_t kMaxSpareSlabs = 256;

} // namespace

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
    server_.emplace(recorded, forced_);
    jit_.start(&interfaces_[starts_++ % 2]);
    in_effect_ = server_->in_effect().stored_form();
}

void ReplayHost::note_read(const HostChar* name, const char* kind) {
    if (starts_ == 1) {
        read_[from_host(name)] = kind;
    }
}

void ReplayHost::handle(host::getIntConfigValue& call) {
    note_read(call.name, "integer");
    server_->handle(call);
}

void ReplayHost::handle(host::getStringConfigValue& call) {
    note_read(call.name, "text");
    server_->handle(call);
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

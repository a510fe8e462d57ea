// What a compilation produced, reduced to digests. Recorder and replayer feed it the same way.
#pragma once

#include "interface.h"

#include <unordered_map>
#include <vector>

namespace spmi {

class Outputs {
public:
    struct Digests {
        u64 code; // code, data, GC, unwind and EH information, whatever the addresses
        u64 all;  // also exact addresses, debug information and the result code
    };

    // Takes the addresses out of code, so that another process's can be compared with it.
    struct Translator {
        // What stands for `value` in every process. That is itself, unless it is an address.
        virtual u64 stand_in(u64 value) = 0;
    };

    // Logs a call of the table's `output` kind. Some pass ownership, so log before forwarding.
    template <class Call> void log(Call& call) {
        Buffer& log = Call::kDescribesCode ? code_log_ : other_log_;
        log.put(Call::kSlot);
        KeyWriter writer(log);
        call.key(writer);
    }

    void allocated(const AllocMemArgs& memory);
    void allocated_gc_info(u64 address, size_t size);
    void relocated(const jit_info::recordRelocation& call);

    // Makes all addresses that were given out for one callee count as the same target.
    void name_address(u64 address, u64 callee) { callees_[address] = callee; }

    // Leaves GC, unwind and EH information out of the digests.
    void keep_only_code() {
        code_log_.truncate();
        gc_info_ = {};
    }

    // Call once, while the blocks that the JIT filled are still there.
    Digests finish(u32 result, u32 code_size, Translator* translator = nullptr);

    const AllocMemArgs& memory() const { return memory_; }
    size_t gc_info_size() const { return gc_info_.size(); }

private:
    struct Relocation {
        u64 location;
        u64 target;
        u32 delta;
        u16 type;
    };

    void log_block(u64 address, u64 writable, size_t size, Translator* translator);
    u64 stand_in_for_target(u64 target, Translator* translator) const;
    u64 portable(u64 address) const;

    Buffer code_log_{2048};
    Buffer other_log_{2048};
    AllocMemArgs memory_{};
    Bytes gc_info_;
    std::vector<Relocation> relocations_;
    std::unordered_map<u64, u64> callees_;
};

} // namespace spmi

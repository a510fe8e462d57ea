// What the runtime has counted in one method, as it tells a JIT.
#pragma once

#include "interface.h"

#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace spmi {

class Profile {
public:
    using Place = std::tuple<u32, u32, u32>; // the kind, the IL offset and one more number
    using Samples = std::map<u64, u32>;      // how often each class, method or value was met

    static constexpr u64 kUnknownHandle = 1;

    explicit Profile(const jit_info::getPgoInstrumentationResults& call);

    // From what `write` wrote. Throws Malformed.
    explicit Profile(Reader in);
    void write(Buffer& out) const;

    // The answer then points into this object.
    void give(jit_info::getPgoInstrumentationResults& call) const;

    // That of the running program, and not one that came with precompiled code.
    bool is_dynamic() const { return !schema_.empty() && source_ != pgo_source::Static; }

    // Calls `replace(sort, handle)` for each class and method, and keeps the result in its place.
    template <class Replace> void replace_handles(Replace replace) {
        constexpr u64 kLastUnknownHandle = 64;
        for (size_t index = 0; index < size(); index++) {
            PgoSchema entry = at(index);
            u32 form = entry.InstrumentationKind & pgo_form::MASK;
            if (form != pgo_form::CLASS && form != pgo_form::METHOD) {
                continue;
            }
            for (u32 slot = 0; slot < entry.Count; slot++) {
                u64 handle = number(entry, slot);
                if (handle > kLastUnknownHandle) {
                    handle = replace(form == pgo_form::CLASS ? Sort::type : Sort::method, handle);
                    store(&data_[entry.Offset + slot * sizeof(u64)], handle);
                }
            }
        }
    }

    // How often each block or edge ran.
    std::map<Place, u64> flow() const;

    // What each call or cast met.
    std::map<Place, Samples> samples() const;

    // Both must have names for handles. profiles/shifts.py has the same rules.
    bool means_the_same(const Profile& other) const;

    u64 digest() const { return stable_hash(schema_ + data_).low; }

private:
    size_t size() const { return schema_.size() / sizeof(PgoSchema); }
    PgoSchema at(size_t index) const {
        return load<PgoSchema>(&schema_[index * sizeof(PgoSchema)]);
    }
    std::vector<Place> places() const;
    u64 number(const PgoSchema& entry, u32 slot) const;

    u32 result_ = 0;
    u32 source_ = 0;
    std::string schema_;
    std::string data_;
};

// What stands for a class or a method in a profile that goes to another process.
inline u64 portable_handle(Bytes name) {
    return stable_hash(name).low | u64{1} << 63;
}

// Where a compilation asked for a profile. Methods are named without their parameters.
inline u64 profile_key(Bytes root, u64 jit_flags, Bytes method, u64 il_shape) {
    Buffer key;
    key.put_counted(root);
    key.put(jit_flags);
    key.put_counted(method);
    key.put(il_shape);
    return stable_hash(key.view()).low;
}

} // namespace spmi

// A JIT marks a callee that it finds it can never inline. The runtime remembers, and shows the
// mark in its answers to three calls, for the rest of the process.
#pragma once

#include "interface.h"

#include <algorithm>
#include <vector>

namespace spmi {

// The JITs of a recording. Each has its own marks.
enum Side : u8 { kRealSide = 1, kShadowSide = 2 };

// What a mark hides from later compilations, which never read the method.
struct [[gnu::packed]] MarkedMethod {
    u64 il_shape;
    u32 attributes;
};

template <class Call>
constexpr bool kShowsMark =
    std::is_same_v<Call, jit_info::getMethodAttribs> ||
    std::is_same_v<Call, jit_info::getCallInfo> || std::is_same_v<Call, jit_info::canInline>;

// Where an answer shows whether a method may be inlined.
class MarkInAnswer {
public:
    explicit MarkInAnswer(jit_info::getMethodAttribs& call) : method(call.ftn), flags_(&call.ret) {}
    explicit MarkInAnswer(jit_info::getCallInfo& call)
        : method(call.result->hMethod), flags_(&call.result->methodFlags) {}
    explicit MarkInAnswer(jit_info::canInline& call) : method(call.callee), verdict_(&call.ret) {}

    // A NoInlining attribute looks the same as a mark.
    bool forbids_inlining() const {
        return flags_ ? (*flags_ & method_flag::DONT_INLINE) != 0 : int32(*verdict_) < 0;
    }

    // Changes the answer as the runtime does for a marked method.
    void show() {
        if (flags_) {
            *flags_ = (*flags_ | method_flag::DONT_INLINE) & ~method_flag::FORCE_INLINE;
        } else if (!forbids_inlining()) {
            *verdict_ = inline_result::NEVER;
        }
    }

    const u64 method;

private:
    u32* flags_ = nullptr;
    u32* verdict_ = nullptr;
};

inline bool sets_mark(const jit_info::setMethodAttribs& call) {
    return (call.attribs & method_attribute::BAD_INLINEE) != 0;
}

// A compilation meets few marks, so a list is quicker than a table.
class MethodList {
public:
    bool has(u64 method) const {
        return std::find(methods_.begin(), methods_.end(), method) != methods_.end();
    }

    void add(u64 method) {
        if (!has(method)) {
            methods_.push_back(method);
        }
    }

    auto begin() const { return methods_.begin(); }
    auto end() const { return methods_.end(); }

private:
    std::vector<u64> methods_;
};

} // namespace spmi

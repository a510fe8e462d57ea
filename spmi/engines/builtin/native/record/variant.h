// What sets a compilation apart from others of the same method and build: the other assemblies
// that it saw, the program's values, and its profile. Addresses and the order of events do not.
#pragma once

#include "answer_log.h"
#include "profile.h"

#include <set>

namespace spmi {

class Variant {
public:
    explicit Variant(u64 root) : root_(root) {}

    // After it has been answered.
    template <class Call> void notice(const Call&) {}
    void notice(const jit_info::getStaticFieldContent& call);
    void notice(const jit_info::getStaticFieldCurrentClass& call);
    void notice(const jit_info::getObjectContent& call);
    void notice(const jit_info::getStringChar& call);
    void notice(const jit_info::getArrayOrStringLength& call);
    void notice(const jit_info::getPgoInstrumentationResults& call);
    void notice(const jit_info::reportInliningDecision& call);

    // For the dedup key. It also remarks on the values that are addresses.
    u64 digest(AnswerLog& log, LiveNames& names, const std::vector<u64>& classes);

private:
    struct Content {
        u64 field; // 0 for an object's
        u64 offset;
        std::string bytes;
    };

    void add_values(AnswerLog& log, LiveNames& names);
    void add_builds(void* runtime, const std::vector<u64>& classes);
    void add_profile(LiveNames& names);
    void add(Bytes text, u64 number = 0);

    u64 root_;
    std::vector<Content> contents_;
    std::vector<u64> held_classes_;
    std::vector<u64> inlined_;
    std::optional<Profile> own_profile_;
    bool has_a_profile_ = false;
    std::set<u64> hashes_;
};

} // namespace spmi

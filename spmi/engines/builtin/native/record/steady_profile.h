// Timing alone gives every run other counts, and so other code. A run that is to be compared with
// an earlier one gets that one's profile, wherever its own means the same.
#pragma once

#include "names.h"
#include "profile.h"
#include "questions.h"

#include <mutex>
#include <optional>

namespace spmi {

// Those of the earlier run, as replay/saved_profiles.h wrote them.
class EarlierProfiles {
public:
    explicit EarlierProfiles(const char* path) : path_(path) {}

    // The one to give in place of `live`, with this process's handles.
    std::optional<Profile> like(u64 key, const Profile& live);

    // Only the handles of profiles are safe to give out, as they are never unloaded.
    void learn(u64 portable, u64 handle);

private:
    void load();
    bool make_local(Profile& profile);

    std::mutex lock_;
    std::string path_; // empty once it is loaded
    std::string file_;
    std::multimap<u64, Bytes> profiles_;
    std::unordered_map<u64, u64> handles_;
};

// For one compilation.
class SteadyProfile {
public:
    SteadyProfile(std::optional<EarlierProfiles>& earlier, void* runtime, const METHOD_INFO& root);

    // After the runtime has answered.
    template <class Call> void notice(Call&) {}
    void notice(jit_info::getJitFlags& call) { jit_flags_ = call.flags->flags; }
    void notice(jit_info::getMethodInfo& call);
    void notice(jit_info::getPgoInstrumentationResults& call);

private:
    // Leaves the log alone, which is quickest to replay in the order of the JIT's own questions.
    struct Unlogged {
        template <class Call> Call learn(Call call) {
            call.forward(runtime);
            return call;
        }

        template <class Call> Bytes text(u64 handle) {
            return print_whole<Call>(runtime, handle, printed);
        }

        void* runtime;
        Buffer printed{};
    };

    std::optional<Profile> choose(const jit_info::getPgoInstrumentationResults& call);

    std::optional<EarlierProfiles>& earlier_;
    Unlogged source_;
    Names<Unlogged> names_{source_};
    u64 root_;
    u64 jit_flags_ = 0;
    std::unordered_map<u64, u64> shapes_;
    std::unordered_map<u64, std::optional<Profile>> given_; // the JIT keeps pointers into them
};

} // namespace spmi

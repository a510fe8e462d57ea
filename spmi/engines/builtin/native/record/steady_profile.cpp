#include "steady_profile.h"

#include "bodies.h"
#include "error_trap.h"
#include "file.h"

#include <utility>

namespace spmi {

std::optional<Profile> EarlierProfiles::like(u64 key, const Profile& live) {
    std::lock_guard<std::mutex> guard(lock_);
    load();
    for (auto [at, end] = profiles_.equal_range(key); at != end; ++at) {
        Profile earlier{Reader(at->second)};
        bool is_measured = earlier.is_dynamic() || live.is_dynamic();
        if (is_measured && earlier.means_the_same(live) && make_local(earlier)) {
            return earlier;
        }
    }
    return std::nullopt;
}

void EarlierProfiles::learn(u64 portable, u64 handle) {
    std::lock_guard<std::mutex> guard(lock_);
    handles_[portable] = handle;
}

// Most processes of a workload never optimize a method, so this waits for the first that does.
void EarlierProfiles::load() try {
    if (path_.empty()) {
        return;
    }
    File file(std::exchange(path_, "").c_str(), os::Access::read);
    std::string block(1 << 20, '\0');
    for (i64 size = 0;
         (size = os::read_at(file.handle(), file_.size(), block.data(), block.size())) > 0;) {
        file_.append(block, 0, size);
    }
    for (Reader in(file_); !in.done();) {
        u64 key = in.get<u64>();
        profiles_.emplace(key, in.get_counted());
    }
} catch (const Malformed&) {
    // The rest stay as the runtime counts them.
}

// False if this process has not met a target that a JIT might test for.
bool EarlierProfiles::make_local(Profile& profile) {
    constexpr u32 kRarest = 4; // a JIT ignores a target with less than a quarter of the samples
    for (const auto& [place, samples] : profile.samples()) {
        u32 total = 0;
        for (auto [target, count] : samples) {
            total += count;
        }
        for (auto [target, count] : samples) {
            bool is_named = std::get<0>(place) != pgo_kind::VALUES && target >> 63 != 0;
            if (is_named && kRarest * count >= total && handles_.count(target) == 0) {
                return false;
            }
        }
    }
    bool has_all = true;
    profile.replace_handles([&](Sort, u64 portable) {
        auto known = handles_.find(portable);
        has_all &= known != handles_.end();
        return known == handles_.end() ? Profile::kUnknownHandle : known->second;
    });
    return has_all || profile.is_dynamic();
}

SteadyProfile::SteadyProfile(std::optional<EarlierProfiles>& earlier, void* runtime,
                             const METHOD_INFO& root)
    : earlier_(earlier), source_{runtime}, root_(root.ftn) {
    if (earlier_) {
        shapes_[root_] = shape_of(root);
    }
}

void SteadyProfile::notice(jit_info::getMethodInfo& call) {
    if (earlier_ && call.ret) {
        shapes_[call.ftn] = shape_of(*call.info);
    }
}

void SteadyProfile::notice(jit_info::getPgoInstrumentationResults& call) {
    if (!earlier_) {
        return;
    }
    auto [given, is_new] = given_.try_emplace(call.ftn);
    std::optional<Profile>& profile = given->second;
    if (is_new) {
        trapped(source_.runtime, [&] { profile = choose(call); });
    }
    if (profile) {
        profile->give(call);
    }
}

std::optional<Profile> SteadyProfile::choose(const jit_info::getPgoInstrumentationResults& call) {
    Profile live(call);
    live.replace_handles([&](Sort sort, u64 handle) {
        u64 portable = portable_handle(names_.bare(sort, handle));
        earlier_->learn(portable, handle);
        return portable;
    });
    std::string root = names_.bare_method(root_);
    u64 key = profile_key(root, jit_flags_, names_.bare_method(call.ftn), shapes_[call.ftn]);
    return earlier_->like(key, live);
}

} // namespace spmi

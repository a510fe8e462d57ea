// Replays contexts one by one, and appends a record for each to a file. worker.py is the other end.
//
// A record is written as soon as its context is done. So when the JIT takes the process down, the
// first context with no record is the one that did it.
#pragma once

#include "fingerprint.h"
#include "replay_host.h"
#include "replayer.h"

namespace spmi {

struct Settings {
    std::string jit;
    std::string collection;
    Options options;
    std::string meter;
    std::string pools;
    os::Handle results = os::kNoHandle;
    os::Handle loans = os::kNoHandle;
    unsigned timeout = 0;
    bool borrow = false;
    bool listings = false;
    bool marks = false;    // report the inlining marks
    bool meanings = false; // report what addresses and tokens stand for, and what the JIT decided
    bool portable = false; // compile for a comparison with another process
    bool only_code = false;
    bool answers = false;      // with meanings: report what the JIT was told
    bool fingerprints = false; // compile nothing, and report those in place of the code's digests
    bool yields = false;
};

class Worker {
public:
    // Throws std::runtime_error.
    explicit Worker(const Settings& settings);
    ~Worker();

    // A recording of this JIT's whose code has `known_digest` takes the place of a compilation.
    void replay(u64 offset, u64 known_digest);

private:
    enum class Status : u8 { succeeded, missed, failed, damaged };

    // These follow a record. Marks are listed by the hashes of their methods' names.
    enum Part {
        kDetail,
        kListing,
        kMarksSet,
        kMarksMet,
        kCandidates,
        kAddresses,
        kAddressDetails,
        kIl,
        kAnswers,
        kInlineTree,
        kMappings,
        kAddressNames,
        kInlined,
        kIlTokens,
        kRefusals,
        kResolutions,
        kGeneratedMethods,
        kFieldsRead,
        kHeldTexts,
        kTreeNames,
        kParts
    };

    struct [[gnu::packed]] Record {
        Status status;
        Tier tier;
        bool identical;
        bool approximate;
        u32 code_bytes;
        u32 data_bytes;
        u32 gc_bytes;
        u64 code_digest;
        u64 cost;
        bool has_own_marks;
        bool has_all_names;
        u64 il_shape;
        u32 part_sizes[kParts];
    };

    void compile(const Context& context, u64 known_digest, Record& record);
    bool take_from_recording(const Context& context, const ReplayAids& aids, Record& record);
    void report_recorded(const Context& context, u64 digest, Record& record);
    std::optional<Side> own_side(const Context& context);
    void judge(const Context& context, const Replayed& replayed, Record& record);
    void report_marks(u64 process, Replayer& replayer);
    void report_meaning(Replayer& replayer, Record& record);
    void take_listing();

    const Settings& settings_;
    JitLibrary jit_;
    ReplayHost host_;
    CollectionFile collection_;
    Pool pool_;
    Fingerprint fingerprint_;
    Meter meter_;
    File results_;
    File loans_;
    File printed_;
    Buffer storage_;
    std::array<std::string, kParts> parts_;
    Buffer out_;
};

} // namespace spmi

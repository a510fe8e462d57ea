// Replays contexts one by one, and appends a record for each to a file. worker.py is the other end.
//
// A record is written as soon as its context is done. So when the JIT takes the process down, the
// first context with no record is the one that did it.
#pragma once

#include "meter.h"
#include "pool.h"
#include "replay_host.h"

namespace spmi {

struct Settings {
    std::string jit;
    std::string collection;
    Options options;
    std::string meter;
    int results = -1; // a descriptor, like the next
    int loans = -1;
    unsigned timeout = 0;
    bool borrow = false;
    bool listings = false;
};

class Worker {
public:
    // Throws std::runtime_error.
    explicit Worker(const Settings& settings);
    ~Worker();

    void replay(u64 offset);

private:
    enum class Status : u8 { succeeded, missed, failed, damaged };

    // Then come the detail and the listing.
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
        u32 detail_size;
        u32 listing_size;
    };

    void compile(const Context& context, Record& record);
    void take_listing();

    const Settings& settings_;
    JitLibrary jit_;
    ReplayHost host_;
    CollectionFile collection_;
    Pool pool_;
    Meter meter_;
    File results_;
    File loans_;
    File printed_;
    Buffer storage_;
    std::string detail_;
    Buffer listing_;
    Buffer out_;
};

} // namespace spmi

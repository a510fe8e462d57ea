// The ICorJitHost of a replay: memory, and options.
#pragma once

#include "jit_library.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace spmi {

using Options = std::map<std::string, std::string, std::less<>>;

// Adds "Name=value" to `options`, replacing an earlier value.
void parse_option(Bytes text, Options& options);

class ReplayHost {
public:
    // `forced` options beat recorded ones. An empty value stands for the JIT's default.
    ReplayHost(JitLibrary& jit, Options forced) : jit_(jit), forced_(std::move(forced)) {}
    ~ReplayHost();

    // Starts the JIT with a context's options, unless it has those already.
    void configure(Bytes recorded);

    // The name of each option that the JIT has read, and "integer" or "text".
    const Options& options_read() const { return read_; }

    void handle(host::allocateMemory& call);
    void handle(host::freeMemory& call);
    void handle(host::getIntConfigValue& call);
    void handle(host::getStringConfigValue& call);
    void handle(host::freeStringConfigValue& call);
    void handle(host::allocateSlab& call);
    void handle(host::freeSlab& call);

private:
    using Interface = Implementation<ReplayHost, host::All>;

    const char* lookup(const char* name, const char* kind);

    // The JIT reads its options again only for a host at another address, so two take turns.
    Interface interfaces_[2]{Interface(*this), Interface(*this)};
    unsigned starts_ = 0;
    JitLibrary& jit_;
    Options forced_;
    Options current_;
    Options read_;
    std::optional<std::string> recorded_;
    std::vector<void*> spare_slabs_;
};

} // namespace spmi

// The ICorJitHost of a replay: memory, and options.
#pragma once

#include "jit_library.h"
#include "options.h"

#include <optional>
#include <string>
#include <vector>

namespace spmi {

class ReplayHost {
public:
    // `forced` options beat recorded ones.
    ReplayHost(JitLibrary& jit, Options forced) : jit_(jit), forced_(std::move(forced)) {}
    ~ReplayHost();

    // Starts the JIT with a context's options, unless it has those already.
    void configure(Bytes recorded);

    // Those that the JIT has now, in their stored form.
    Bytes options() const { return in_effect_; }

    // The name of each option that the JIT has read, and "integer" or "text".
    const Options& options_read() const { return read_; }

    void handle(host::allocateMemory& call);
    void handle(host::freeMemory& call);
    void handle(host::getIntConfigValue& call);
    void handle(host::getStringConfigValue& call);
    void handle(host::freeStringConfigValue& call) { server_->handle(call); }
    void handle(host::allocateSlab& call);
    void handle(host::freeSlab& call);

private:
    using Interface = Implementation<ReplayHost, host::All>;

    void note_read(const HostChar* name, const char* kind);

    // The JIT reads its options again only for a host at another address, so two take turns.
    Interface interfaces_[2]{Interface(*this), Interface(*this)};
    unsigned starts_ = 0;
    JitLibrary& jit_;
    Options forced_;
    std::optional<OptionServer> server_;
    std::string in_effect_;
    Options read_;
    std::optional<std::string> recorded_;
    std::vector<void*> spare_slabs_;
};

} // namespace spmi

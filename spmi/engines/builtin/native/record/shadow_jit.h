// A further JIT in the recorded process. Options are globals of a library, so its file is a copy.
#pragma once

#include "jit_library.h"
#include "options.h"

#include <stdexcept>

namespace spmi {

class ShadowJit {
public:
    // It gets the real JIT's options, and `forced` ones that beat those. Throws std::runtime_error.
    ShadowJit(const char* path, Bytes recorded, const Options& forced, void* runtime_host)
        : library_(path), server_(recorded, forced), runtime_host_(runtime_host) {
        library_.start(&host_);
        if (library_.guid() != kInterfaceGuid) {
            throw std::runtime_error("the shadow JIT has another JIT-EE version than this process");
        }
        compiler::setTargetOS{kTargetOs}.forward(library_.compiler());
        options_ = server_.in_effect().stored_form();
    }

    const JitLibrary& library() const { return library_; }
    Bytes options() const { return options_; }

    template <class Call> void handle(Call& call) {
        if constexpr (kAsksForOption<Call>) {
            server_.handle(call);
        } else {
            call.forward(runtime_host_);
        }
    }

private:
    Implementation<ShadowJit, host::All> host_{*this};
    JitLibrary library_;
    OptionServer server_;
    void* runtime_host_;
    std::string options_;
};

} // namespace spmi

// Passes the JIT's requests on to the runtime's ICorJitHost, and notes the options that are set.
#pragma once

#include "jit_library.h"

#include <cstdio>
#include <map>
#include <string>

namespace spmi {

class RecordingHost {
public:
    explicit RecordingHost(void* host) : host_(host) {}

    void* interface() { return &interface_; }

    // The options that were read so far, sorted and in their stored form. Later reads would race
    // with compilations, and the JIT reads its options when it starts.
    std::string take_options() {
        std::string text;
        for (const auto& [name, value] : options_) {
            text += name + '=' + value + '\0';
        }
        taken_ = true;
        return text;
    }

    template <class Call> void handle(Call& call) { call.forward(host_); }

    void handle(host::getIntConfigValue& call) {
        call.forward(host_);
        if (call.ret != call.fallback) {
            char digits[16];
            std::snprintf(digits, sizeof digits, "%X", call.ret);
            note(call.name, digits);
        }
    }

    void handle(host::getStringConfigValue& call) {
        call.forward(host_);
        if (call.ret != nullptr) {
            note(call.name, call.ret);
        }
    }

private:
    void note(const char* name, const char* value) {
        if (!taken_ && !is_output_option(name)) {
            options_[name] = value;
        }
    }

    Implementation<RecordingHost, host::All> interface_{*this};
    void* host_;
    std::map<std::string, std::string> options_;
    bool taken_ = false;
};

} // namespace spmi

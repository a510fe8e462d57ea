// What the runtime takes for its JIT. Every compilation goes to the real one, and is recorded.
#include "compile_times.h"
#include "modules.h"
#include "notes.h"
#include "output_file.h"
#include "recorder.h"
#include "recording_host.h"
#include "system/process.h"

#include <stdexcept>

namespace spmi {
namespace {

// They are in the variables that have this prefix and a number, from 0.
Options options_from(const std::string& prefix) {
    Options options;
    for (int index = 0;; index++) {
        const char* text = os::variable((prefix + std::to_string(index)).c_str());
        if (text == nullptr) {
            return options;
        }
        parse_option(text, options);
    }
}

class Shim {
public:
    Shim(const char* directory, const char* jit, const CompileTimes* times)
        : times_(times), directory_(directory), path_(jit), library_(path_), output_(directory),
          journals_(directory_ + '/' + std::to_string(output_.process()) + '-') {}

    void start(void* host) {
        if (host_) {
            return;
        }
        u64 began = now();
        locate_framework(load<u64>(host)); // its vtable
        library_.start(host_.emplace(host).interface());
        process_.id = output_.process();
        process_.jit = library_.hash();
        process_.options = host_->take_options();
        auto tiering = for_host("TieredCompilation");
        process_.tiering_off = ask(host, host::getIntConfigValue{tiering.c_str(), 1}) == 0;
        process_.discarded = options_from("SPMI_RECORDING_DISCARDED_");
        if (const char* path = os::variable("SPMI_PROFILES_PATH")) {
            process_.earlier_profiles.emplace(path);
        }
        recording_ = library_.guid() == kInterfaceGuid;
        leave_note(directory_.c_str(), recording_ ? "jit" : "foreign", path_.c_str());
        if (recording_) {
            start_shadows(host);
        }
        log_time(began, {});
    }

    void* jit() { return recording_ ? &interface_ : library_.compiler(); }

    template <class Call> void handle(Call& call) { call.forward(library_.compiler()); }

    void handle(compiler::compileMethod& call) {
        note_new_compilation();
        Compilation compilation{*this, call, now()};
        Journal& journal = compilation.lease.emplace(journals_).journal;
        call.jitInfo = compilation.recorder.emplace(call, process_, journal).jit_info();
        os::watch(compile, end_by_exception, &compilation);
        save(compilation, call.ret, call.ret == compile_result::OK ? *call.codeSize : 0);
    }

private:
    struct Compilation {
        Shim& shim;
        compiler::compileMethod& call;
        u64 began;
        std::optional<Journals::Lease> lease{};
        std::optional<Recorder> recorder{};
    };

    static void compile(void* erased) {
        auto& compilation = *static_cast<Compilation*>(erased);
        compilation.call.forward(compilation.shim.library_.compiler());
    }

    static void end_by_exception(void* erased) {
        auto& compilation = *static_cast<Compilation*>(erased);
        if (compilation.recorder->has_the_runtime_thrown()) {
            compilation.shim.save(compilation, kRuntimeThrew, 0);
        } else {
            compilation.lease->abandon(); // the exception is the JIT's own
        }
        // On Windows their destructors would not run.
        compilation.recorder.reset();
        compilation.lease.reset();
    }

    void start_shadows(void* host) try {
        if (const char* path = os::variable("SPMI_SHADOW_PATH")) {
            process_.shadow.emplace(path, process_.options, options_from("SPMI_SHADOW_OPTION_"),
                                    host);
        }
        if (const char* path = os::variable("SPMI_WIDE_PATH")) {
            process_.wide.emplace(path, process_.options, options_from("SPMI_WIDE_OPTION_"), host);
        }
    } catch (const std::runtime_error& error) {
        leave_note(directory_.c_str(), "error", error.what());
    }

    void save(Compilation& compilation, u32 result, u32 code_size) {
        Buffer& context = compilation.lease->journal.finished_context;
        try {
            compilation.recorder->finish(result, code_size, context);
            output_.append(context.view());
        } catch (const std::bad_alloc&) {
            output_.fail(ENOMEM);
        }
        log_time(compilation.began, compilation.recorder->code());
    }

    u64 now() const { return times_ != nullptr ? times_->now() : 0; }

    void log_time(u64 began, const CompiledCode& code) const {
        if (times_ != nullptr) {
            times_->add(began, code);
        }
    }

    Implementation<Shim, compiler::All> interface_{*this};
    const CompileTimes* times_; // null unless the process is sampled
    std::string directory_;
    std::string path_;
    JitLibrary library_;
    OutputFile output_;
    Journals journals_;
    std::optional<RecordingHost> host_;
    Process process_;
    bool recording_ = false;
};

Shim* shim; // never destroyed: other threads still compile while the process exits

} // namespace
} // namespace spmi

#pragma GCC visibility push(default)

// The loader calls this first, with the JIT that the runtime asked for.
extern "C" bool spmi_attach(const char* directory, const char* jit,
                            const spmi::CompileTimes* times) {
    const char* replacement = spmi::os::variable("SPMI_JIT_PATH");
    try {
        spmi::shim = new spmi::Shim(directory, replacement ? replacement : jit, times);
        return true;
    } catch (const std::exception& error) {
        spmi::leave_note(directory, "error", error.what());
        return false;
    }
}

extern "C" void jitStartup(void* host) {
    spmi::shim->start(host);
}

extern "C" void* getJit() {
    return spmi::shim->jit();
}

#pragma GCC visibility pop

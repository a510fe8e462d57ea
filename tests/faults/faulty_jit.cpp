// Wraps the JIT in REAL_JIT, and goes wrong for methods of one IL size.
// FAULT is "crash", "abort", "throw", "hang", "error" or "miss"; FAULT_IL_BYTES is the size, or 0
// for all. FAULT_IN names the program that is hit, by default the replayer. An empty one means all.
// FAULT_GREETING is a line to print at startup.
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <string>
#include <unistd.h>

namespace {

struct MethodInfo {
    void* handles[3];
    unsigned il_bytes;
};

struct Compiler {
    virtual unsigned compileMethod(void*, MethodInfo*, unsigned, void*, void*) = 0;
    virtual void ProcessShutdownWork(void*) = 0;
    virtual void getVersionIdentifier(void*) = 0;
    virtual void setTargetOS(unsigned) = 0;
};

void* real_library;
Compiler* real;

std::string fault_for(const MethodInfo& method) {
    const char* fault = std::getenv("FAULT");
    const char* program = std::getenv("FAULT_IN") ? std::getenv("FAULT_IN") : "spmi-replay";
    bool is_hit = *program == 0 || std::strcmp(program_invocation_short_name, program) == 0;
    if (fault == nullptr || !is_hit) {
        return "";
    }
    unsigned size = std::atoi(std::getenv("FAULT_IL_BYTES"));
    return size == 0 || size == method.il_bytes ? fault : "";
}

struct Faulty : Compiler {
    unsigned compileMethod(void* info, MethodInfo* method, unsigned flags, void* entry,
                           void* size) override {
        std::string fault = fault_for(*method);
        if (fault == "crash") {
            std::signal(SIGSEGV, SIG_DFL); // the runtime would survive the first
            std::raise(SIGSEGV);
        }
        if (fault == "abort") {
            std::abort();
        }
        if (fault == "throw") {
            throw 5;
        }
        if (fault == "miss") {
            (*static_cast<bool (***)(void*, long)>(info))[0](info, 1); // isIntrinsic, of no method
        }
        while (fault == "hang") {
            pause();
        }
        return fault == "error" ? 0x80000003
                                : real->compileMethod(info, method, flags, entry, size);
    }
    void ProcessShutdownWork(void* info) override { real->ProcessShutdownWork(info); }
    void getVersionIdentifier(void* guid) override { real->getVersionIdentifier(guid); }
    void setTargetOS(unsigned os) override { real->setTargetOS(os); }
} faulty;

} // namespace

extern "C" void jitStartup(void* host) {
    if (const char* greeting = std::getenv("FAULT_GREETING")) {
        std::puts(greeting);
        std::fflush(stdout);
    }
    real_library = dlopen(REAL_JIT, RTLD_LAZY);
    reinterpret_cast<void (*)(void*)>(dlsym(real_library, "jitStartup"))(host);
    real = reinterpret_cast<Compiler* (*)()>(dlsym(real_library, "getJit"))();
}

extern "C" void* getJit() {
    return &faulty;
}

// Takes the shim's place for probe.py. It gives the runtime poisoned, oversized copies of the
// structs that it fills, and notes how far it writes, and which calls the JIT makes.
#include "interface.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

namespace spmi {
namespace {

constexpr u8 kPoison = 0xa5;
constexpr size_t kSpareBytes = 64;

void report(const char* call, const char* layout, size_t end) {
    if (std::FILE* file = std::fopen(std::getenv("PROBE_REPORT"), "a")) {
        std::fprintf(file, "%s %s %zu\n", call, layout, end);
        std::fclose(file);
    }
}

template <class Call, class T> class Poisoned {
public:
    Poisoned(T*& argument, const char* layout) : original_(argument), layout_(layout) {
        if (original_ == nullptr) {
            return;
        }
        std::memset(bytes_, kPoison, sizeof bytes_);
        for (size_t at = 0; at < sizeof(T); at++) {
            bytes_[at] = is_output(at) ? kPoison : original()[at];
        }
        std::memcpy(before_, bytes_, sizeof bytes_);
        argument = reinterpret_cast<T*>(bytes_);
    }

    ~Poisoned() {
        static std::atomic<size_t> farthest;
        size_t end = 0;
        for (size_t at = 0; original_ != nullptr && at < sizeof bytes_; at++) {
            end = bytes_[at] != before_[at] ? at + 1 : end;
        }
        // A byte of an answer can equal the poison, so whole words are handed back.
        for (size_t at = 0; original_ != nullptr && at < sizeof(T); at += 8) {
            if (std::memcmp(bytes_ + at, before_ + at, 8) != 0) {
                std::memcpy(original() + at, bytes_ + at, 8);
            }
        }
        if (end > farthest) {
            farthest = end;
            report(Call::kName, layout_, end);
        }
    }

private:
    static bool is_output(size_t at) { return (T::kOutputMask[at / 8] >> at % 8 * 8 & 1) != 0; }
    u8* original() { return reinterpret_cast<u8*>(original_); }

    T* original_;
    const char* layout_;
    alignas(8) u8 bytes_[sizeof(T) + kSpareBytes];
    u8 before_[sizeof bytes_];
};

template <class Call> void forward(Call& call, void* runtime) {
    call.forward(runtime);
}

#include "poisoned_calls.h" // an overload of `forward` for each call that fills a struct

struct Runtime {
    template <class Call> void handle(Call& call) {
        static std::atomic<bool> is_seen;
        if (!is_seen.exchange(true)) {
            report(Call::kName, "-", 0);
        }
        forward(call, real);
    }

    void* real;
};

struct Jit {
    template <class Call> void handle(Call& call) { call.forward(real); }

    void handle(compiler::compileMethod& call) {
        Runtime runtime{pointer_to<void>(call.jitInfo)};
        Implementation<Runtime, jit_info::All> jit_info(runtime);
        call.jitInfo = address_of(&jit_info);
        call.forward(real);
    }

    void* library;
    void* real;
} jit;

Implementation<Jit, compiler::All> interface(jit);

} // namespace
} // namespace spmi

extern "C" bool spmi_attach(const char*, const char* path) {
    spmi::jit.library = dlopen(path, RTLD_LAZY);
    return true;
}

extern "C" void jitStartup(void* host) {
    reinterpret_cast<void (*)(void*)>(dlsym(spmi::jit.library, "jitStartup"))(host);
    spmi::jit.real = reinterpret_cast<void* (*)()>(dlsym(spmi::jit.library, "getJit"))();
}

extern "C" void* getJit() {
    return &spmi::interface;
}

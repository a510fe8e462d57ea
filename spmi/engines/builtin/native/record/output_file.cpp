#include "output_file.h"

#include "context.h"
#include "notes.h"

#include <cinttypes>
#include <ctime>
#include <sys/auxv.h>
#include <sys/resource.h>

namespace spmi {

OutputFile::OutputFile(std::string directory) : directory_(std::move(directory)) {
    // Hashed, because the kernel's random bytes also seed the stack protector.
    process_ = stable_hash(bytes_at(pointer_to<u8>(getauxval(AT_RANDOM)), 16)).low;
    // A write past this limit would end the process with SIGXFSZ.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) {
        room_ = limit.rlim_cur;
    }
}

// Names sort by time, so of two equal contexts the earlier process's wins the merge.
void OutputFile::open() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    char name[64];
    std::snprintf(name, sizeof name, "/%011ld%09ld-%016" PRIx64 ".mc", now.tv_sec, now.tv_nsec,
                  process_);
    file_.emplace((directory_ + name).c_str(), O_WRONLY | O_CREAT | O_EXCL);
}

// Nothing is buffered, as the process can end at any moment.
void OutputFile::append(Bytes context) {
    std::lock_guard<std::mutex> guard(lock_);
    if (failed_) {
        return;
    }
    if (!file_) {
        open();
    }
    bool fits = context.size() <= std::min<u64>(room_, kMaxContextBytes);
    if (fits && file_->is_open() && file_->write(context)) {
        room_ -= context.size();
    } else {
        failed_ = true;
        fail(fits ? errno : EFBIG);
    }
}

void OutputFile::fail(int error) {
    report_failed_write(directory_.c_str(), error);
}

} // namespace spmi

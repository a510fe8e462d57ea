#include "worker.h"

#include "replayer.h"

#include <cstdio>
#include <stdexcept>
#include <sys/mman.h>

namespace spmi {
namespace {

std::string describe_failure(u32 result) {
    if (result == kRuntimeThrew) {
        return "an exception from the runtime ended the compilation";
    }
    char text[64];
    std::snprintf(text, sizeof text, "the JIT returned the error 0x%08X", result);
    return text;
}

} // namespace

Worker::Worker(const Settings& settings)
    : settings_(settings), jit_(settings.jit), host_(jit_, settings.options),
      collection_(settings.collection.c_str()), pool_(collection_), meter_(settings.meter),
      results_(settings.results), loans_(settings.loans),
      printed_(memfd_create("listing", MFD_CLOEXEC)) {
    if (!collection_.is_open()) {
        throw std::runtime_error("cannot open " + settings.collection);
    }
    if (settings.listings) {
        fcntl(printed_.descriptor(), F_SETFL, O_APPEND);
        dup2(printed_.descriptor(), STDOUT_FILENO);
    }
    host_.configure({});
    if (jit_.guid() != kInterfaceGuid) {
        throw std::runtime_error("the JIT has another JIT-EE version than this replayer");
    }
    compiler::setTargetOS{target_os::UNIX}.forward(jit_.compiler());
}

Worker::~Worker() {
    compiler::ProcessShutdownWork{}.forward(jit_.compiler());
}

void Worker::replay(u64 offset) {
    Record record{};
    detail_.clear();
    alarm(settings_.timeout);
    try {
        compile(collection_.read(offset, storage_), record);
    } catch (const Malformed& damage) {
        record.status = Status::damaged;
        detail_ = damage.reason;
    }
    take_listing();
    record.cost = meter_.take();
    record.detail_size = static_cast<u32>(detail_.size());
    record.listing_size = static_cast<u32>(listing_.size());

    out_.truncate();
    out_.put(record);
    out_.append(detail_);
    out_.append(listing_.view());
    if (!results_.write(out_.view())) {
        throw std::runtime_error(std::string("cannot write results: ") + std::strerror(errno));
    }
}

void Worker::compile(const Context& context, Record& record) {
    const Header& header = context.header;
    if (!std::equal(kInterfaceGuid.begin(), kInterfaceGuid.end(), header.interface_guid)) {
        throw Malformed{"it has another JIT-EE version than the rest of the file"};
    }
    host_.configure(context.options);
    Replayer replayer(context, settings_.borrow ? &pool_ : nullptr, meter_, loans_);
    Replayed replayed = replayer.compile(jit_.compiler());

    record.tier = header.tier;
    record.approximate = replayed.approximate;
    if (replayed.missed != nullptr) {
        record.status = Status::missed;
        detail_ = replayed.missed;
    } else if (!replayed.assertion.empty()) {
        record.status = Status::failed;
        detail_ = "the JIT asserted at " + replayed.assertion;
    } else if (replayed.result != compile_result::OK && replayed.result != header.result) {
        record.status = Status::failed;
        detail_ = describe_failure(replayed.result);
    } else {
        record.identical = replayed.digests.all == header.digest && !replayed.approximate;
        record.code_bytes = replayed.code_bytes;
        record.data_bytes = replayed.data_bytes;
        record.gc_bytes = replayed.gc_bytes;
        record.code_digest = replayed.digests.code;
    }
}

void Worker::take_listing() {
    listing_.truncate();
    if (!settings_.listings) {
        return;
    }
    std::fflush(nullptr);
    size_t size = lseek(printed_.descriptor(), 0, SEEK_END);
    if (!printed_.read_at(0, listing_.extend(size), size) ||
        ftruncate(printed_.descriptor(), 0) != 0) {
        throw std::runtime_error("cannot read what the JIT printed");
    }
}

} // namespace spmi

#include "pool.h"

#include "printing.h"

namespace spmi {
namespace {

enum class Sharing : u8 { never, when_all_agree, first_answer };

// An address moves on as its method is compiled, and any of its values will do. Other answers
// disagree where the runtime has reused a handle.
template <class Call> constexpr Sharing sharing_of() {
    if (Call::kKind != Kind::process_query && !kPrints<Call>) {
        return Sharing::never;
    }
    return Call::kYieldsAddress ? Sharing::first_answer : Sharing::when_all_agree;
}

template <class... Calls> constexpr std::array<Sharing, 256> sharing_by_slot(CallList<Calls...>) {
    return {sharing_of<Calls>()...};
}

Sharing sharing(Bytes key) {
    static constexpr auto table = sharing_by_slot(jit_info::All{});
    return key.empty() ? Sharing::never : table[static_cast<u8>(key[0])];
}

constexpr size_t kMaxPoolBytes = size_t{200} << 20;

} // namespace

std::optional<Entry> Pool::find(u64 process, Bytes key) {
    if (sharing(key) == Sharing::never) {
        return std::nullopt;
    }
    if (process_ != process) {
        gather(process);
    }
    const auto& slot = index_.find(log_.view(), key);
    if (slot.empty() || slot.state != 0) {
        return std::nullopt;
    }
    return slot.entry(log_.view());
}

void Pool::gather(u64 process) {
    if (!process_) {
        collection_.scan([&](u64 offset, const Header& header) {
            offsets_by_process_[u64{header.process}].push_back(offset);
        });
    }
    process_ = process;
    log_.truncate();
    index_.reset(0);
    Buffer storage;
    for (u64 offset : offsets_by_process_[process]) {
        try {
            for (Reader in(collection_.read(offset, storage).answers); !in.done();) {
                add(Entry::read(in));
            }
        } catch (const Malformed&) {
            // A damaged context lends nothing. Whoever replays it reports it.
        }
    }
}

void Pool::add(const Entry& entry) {
    Sharing rule = sharing(entry.key);
    if (rule == Sharing::never || entry.threw) {
        return;
    }
    auto& slot = index_.find(log_.view(), entry.key);
    if (!slot.empty()) {
        if (rule == Sharing::when_all_agree && !slot.entry(log_.view()).answers_like(entry)) {
            slot.state = 1;
        }
    } else if (size_t offset = log_.size(); offset < kMaxPoolBytes) {
        Entry{entry.key, entry.answer}.write(log_);
        index_.assign(slot, offset);
    }
}

} // namespace spmi

#include "pool.h"

#include "printing.h"
#include "sealed_file.h"

#include <cinttypes>
#include <cstdio>

namespace spmi {
namespace {

enum class Sharing : u8 { never, when_all_agree, by_time };

// An address moves on as its method is compiled. Other answers disagree where the runtime has
// reused a handle.
template <class Call> constexpr Sharing sharing_of() {
    if (Call::kKind != Kind::process_query && !kPrints<Call>) {
        return Sharing::never;
    }
    return Call::kYieldsAddress ? Sharing::by_time : Sharing::when_all_agree;
}

template <class... Calls> constexpr std::array<Sharing, 256> sharing_by_slot(CallList<Calls...>) {
    return {sharing_of<Calls>()...};
}

Sharing sharing(Bytes key) {
    static constexpr auto table = sharing_by_slot(jit_info::All{});
    return key.empty() ? Sharing::never : table[static_cast<u8>(key[0])];
}

constexpr size_t kMaxPoolBytes = size_t{200} << 20;
constexpr size_t kLendersWorthSaving = 1000;

std::optional<u64> hint_target(Bytes key) {
    bool is_hint = key.size() == 1 + sizeof(u64) &&
                   static_cast<u8>(key[0]) == jit_info::getRelocTypeHint::kSlot;
    return is_hint ? std::optional(load<u64>(&key[1])) : std::nullopt;
}

} // namespace

std::optional<Entry> Pool::find(u64 process, Bytes key) {
    if (sharing(key) == Sharing::never) {
        return std::nullopt;
    }
    if (process_ != process) {
        gather(process);
    }
    const auto& slot = index_.find(log_.view(), key);
    if (slot.empty()) {
        return hint_like_a_neighbour(key);
    }
    if (sharing(key) == Sharing::by_time) {
        return of_this_time(eras_.at(slot.end_mark));
    }
    return slot.state == 0 ? std::optional(slot.entry(log_.view())) : std::nullopt;
}

// A call is indirect until its callee is compiled, which happens soon after a first caller is. So
// the next answer is a better guess than the previous one.
Entry Pool::of_this_time(const std::vector<Era>& eras) const {
    auto is_not_over = [&](const Era& era) { return era.last_position >= position_; };
    auto era = std::find_if(eras.begin(), eras.end(), is_not_over);
    return entry_at(era == eras.end() ? eras.back().entry : era->entry);
}

// The runtime calls an address near if it lies in one range, whose ends it does not tell.
std::optional<Entry> Pool::hint_like_a_neighbour(Bytes key) const {
    std::optional<u64> target = hint_target(key);
    if (!target || hints_.empty()) {
        return std::nullopt;
    }
    auto above = hints_.lower_bound(*target);
    auto nearest = above == hints_.begin() ? above : std::prev(above);
    if (above != hints_.end() && above->first - *target < *target - nearest->first) {
        nearest = above;
    }
    return Entry{key, entry_at(nearest->second).answer};
}

Entry Pool::entry_at(size_t offset) const {
    Reader in(log_.view().substr(offset));
    return Entry::read(in);
}

void Pool::gather(u64 process) {
    if (!process_) {
        collection_.scan([&](u64 offset, const Header& header) {
            lenders_by_process_[u64{header.process}].push_back({offset, header.checksum});
        });
    }
    process_ = process;
    log_.truncate();
    index_.reset(0);
    eras_.clear();
    hints_.clear();
    const std::vector<Lender>& lenders = lenders_by_process_[process];
    if (saved_.empty() || lenders.size() < kLendersWorthSaving) {
        add_contexts(lenders);
        return;
    }
    std::string path = saved_path(lenders);
    if (!load(path) && add_contexts(lenders)) {
        save(path);
    }
}

// Returns whether all were whole.
bool Pool::add_contexts(const std::vector<Lender>& lenders) {
    bool are_whole = true;
    Buffer storage;
    for (const Lender& lender : lenders) {
        try {
            for (Reader in(collection_.read(lender.offset, storage).answers); !in.done();) {
                add(Entry::read(in), lender.offset);
            }
        } catch (const Malformed&) {
            are_whole = false; // it lends nothing, and whoever replays it reports it
        }
    }
    return are_whole;
}

// The name stands for the content and the place of each context.
std::string Pool::saved_path(const std::vector<Lender>& lenders) const {
    Hash128 hash = stable_hash(bytes_at(lenders.data(), lenders.size() * sizeof(Lender)));
    char name[40];
    std::snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, hash.low, hash.high);
    return saved_ + name;
}

// The file has the count of keys, and then each entry with its last position or its dispute.
void Pool::save(const std::string& path) {
    Buffer out(log_.size());
    out.put_varint(index_.size());
    for (Reader in(log_.view()); !in.done();) {
        size_t offset = log_.size() - in.rest().size();
        Entry entry = Entry::read(in);
        const auto& slot = index_.find(log_.view(), entry.key);
        entry.write(out);
        if (sharing(entry.key) != Sharing::by_time) {
            out.put_varint(slot.state);
            continue;
        }
        const std::vector<Era>& eras = eras_.at(slot.end_mark);
        auto is_earlier = [](const Era& era, size_t offset) { return era.entry < offset; };
        out.put_varint(
            std::lower_bound(eras.begin(), eras.end(), offset, is_earlier)->last_position);
    }
    write_sealed(path, out.view());
}

bool Pool::load(const std::string& path) {
    Buffer content;
    if (!read_sealed(path, content)) {
        return false;
    }
    Reader in(content.view());
    index_.reset(std::min<u64>(in.get_varint(), content.size()));
    while (!in.done()) {
        Entry entry = Entry::read(in);
        u64 position_or_dispute = in.get_varint();
        add(entry, position_or_dispute);
        if (position_or_dispute != 0 && sharing(entry.key) != Sharing::by_time) {
            index_.find(log_.view(), entry.key).state = 1;
        }
    }
    return true;
}

void Pool::add(const Entry& entry, u64 position) {
    Sharing rule = sharing(entry.key);
    if (rule == Sharing::never || entry.threw) {
        return;
    }
    auto& slot = index_.find(log_.view(), entry.key);
    if (slot.empty()) {
        if (std::optional<size_t> offset = keep(entry)) {
            index_.assign(slot, *offset);
            if (rule == Sharing::by_time) {
                eras_[static_cast<u32>(*offset + 1)].push_back({position, *offset});
            } else if (std::optional<u64> target = hint_target(entry.key)) {
                hints_[*target] = *offset;
            }
        }
    } else if (rule == Sharing::by_time) {
        std::vector<Era>& eras = eras_.at(slot.end_mark);
        if (entry_at(eras.back().entry).answers_like(entry)) {
            eras.back().last_position = position;
        } else if (std::optional<size_t> offset = keep(entry)) {
            eras.push_back({position, *offset});
        }
    } else if (!slot.entry(log_.view()).answers_like(entry)) {
        slot.state = 1;
    }
}

std::optional<size_t> Pool::keep(const Entry& entry) {
    size_t offset = log_.size();
    if (offset >= kMaxPoolBytes) {
        return std::nullopt;
    }
    Entry{entry.key, entry.answer}.write(log_);
    return offset;
}

} // namespace spmi

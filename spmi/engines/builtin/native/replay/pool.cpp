#include "pool.h"

#include "printing.h"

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
constexpr size_t kKeysInAShard = 16;

std::optional<u64> hint_target(Bytes key) {
    bool is_hint = key.size() == 1 + sizeof(u64) &&
                   static_cast<u8>(key[0]) == jit_info::getRelocTypeHint::kSlot;
    return is_hint ? std::optional(load<u64>(&key[1])) : std::nullopt;
}

// All hints share the first, as any may stand in for its neighbours.
u32 shard_of(Bytes key, size_t shards) {
    return hint_target(key) ? 0 : quick_hash(key) % shards;
}

} // namespace

std::optional<Entry> Pool::find(u64 process, Bytes key) {
    if (sharing(key) == Sharing::never) {
        return std::nullopt;
    }
    if (process_ != process) {
        gather(process);
    }
    if (file_ && !load_shard_of(key)) {
        gather_from_contexts();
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
    return Entry::at(log_.view(), era == eras.end() ? eras.back().entry : era->entry);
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
    return Entry{key, Entry::at(log_.view(), nearest->second).answer};
}

void Pool::gather(u64 process) {
    if (!process_) {
        collection_.scan([&](u64 offset, const Header& header) {
            lenders_by_process_[u64{header.process}].push_back({offset, header.checksum});
        });
    }
    process_ = process;
    clear();
    file_path_ = choose_file_path();
    if (!file_path_.empty()) {
        is_loaded_.assign(file_.emplace(file_path_).count(), false);
    }
    if (!file_ || file_->count() == 0) {
        gather_from_contexts();
    }
}

void Pool::clear() {
    file_.reset();
    log_.truncate();
    index_.reset(0);
    eras_.clear();
    hints_.clear();
}

void Pool::gather_from_contexts() {
    clear();
    bool are_whole = true;
    Buffer storage;
    for (const Lender& lender : lenders_by_process_[*process_]) {
        try {
            for (Reader in(collection_.read(lender.offset, storage).answers); !in.done();) {
                add(Entry::read(in), lender.offset);
            }
        } catch (const Malformed&) {
            are_whole = false; // it lends nothing, and whoever replays it reports it
        }
    }
    if (are_whole && !file_path_.empty()) {
        save();
    }
}

// The name stands for the content and the place of each context. Empty if nothing is to be saved.
std::string Pool::choose_file_path() const {
    auto found = lenders_by_process_.find(*process_);
    if (saved_.empty() || found == lenders_by_process_.end() ||
        found->second.size() < kLendersWorthSaving) {
        return "";
    }
    const std::vector<Lender>& lenders = found->second;
    Hash128 hash = stable_hash(bytes_at(lenders.data(), lenders.size() * sizeof(Lender)));
    char name[40];
    std::snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, hash.low, hash.high);
    return saved_ + name;
}

// A shard has its entries in the order of the log, each with its last position or its dispute.
void Pool::save() {
    std::vector<u32> sizes(index_.size() / kKeysInAShard + 1);
    std::vector<std::pair<u32, u32>> shards_and_offsets;
    for (Reader in(log_.view()); !in.done();) {
        u32 offset = static_cast<u32>(log_.size() - in.rest().size());
        shards_and_offsets.emplace_back(shard_of(Entry::read(in).key, sizes.size()), offset);
    }
    std::sort(shards_and_offsets.begin(), shards_and_offsets.end());
    Buffer out(log_.size());
    for (auto [shard, offset] : shards_and_offsets) {
        size_t start = out.size();
        Entry entry = Entry::at(log_.view(), offset);
        entry.write(out);
        out.put_varint(position_or_dispute(entry, offset));
        sizes[shard] += static_cast<u32>(out.size() - start);
    }
    ShardedFile::write(file_path_, out.view(), sizes);
}

u64 Pool::position_or_dispute(const Entry& entry, size_t offset) {
    const auto& slot = index_.find(log_.view(), entry.key);
    if (sharing(entry.key) != Sharing::by_time) {
        return slot.state;
    }
    const std::vector<Era>& eras = eras_.at(slot.end_mark);
    auto is_earlier = [](const Era& era, size_t offset) { return era.entry < offset; };
    return std::lower_bound(eras.begin(), eras.end(), offset, is_earlier)->last_position;
}

// False if it is damaged.
bool Pool::load_shard_of(Bytes key) {
    u32 shard = shard_of(key, file_->count());
    if (is_loaded_[shard]) {
        return true;
    }
    Buffer content;
    if (!file_->read(shard, content)) {
        return false;
    }
    for (Reader in(content.view()); !in.done();) {
        Entry entry = Entry::read(in);
        u64 position_or_dispute = in.get_varint();
        add(entry, position_or_dispute);
        if (position_or_dispute != 0 && sharing(entry.key) != Sharing::by_time) {
            index_.find(log_.view(), entry.key).state = 1;
        }
    }
    is_loaded_[shard] = true;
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
        if (Entry::at(log_.view(), eras.back().entry).answers_like(entry)) {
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

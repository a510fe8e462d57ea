// Answers that do not depend on the method being compiled, gathered from all contexts of one
// process. It is built on the first miss, so a replay with no miss pays nothing for it.
#pragma once

#include "answers.h"
#include "collection_file.h"
#include "sharded_file.h"

#include <map>
#include <string>
#include <unordered_map>

namespace spmi {

class Pool {
public:
    // Large pools are kept for later replays, in files whose paths start with `saved`, if any.
    // Those replays read only the shards that hold the keys which they miss.
    explicit Pool(const CollectionFile& collection, std::string saved = "")
        : collection_(collection), saved_(std::move(saved)) {}

    // The offset of the context that will be asking.
    void move_to(u64 position) { position_ = position; }

    // The entry is valid until the next call.
    std::optional<Entry> find(u64 process, Bytes key);

private:
    // One of the answers that a key had in the course of the process.
    struct Era {
        u64 last_position;
        size_t entry; // its offset in the log
    };

    struct Lender {
        u64 offset;
        u64 checksum;
    };

    void gather(u64 process);
    void gather_from_contexts();
    void clear();
    std::string choose_file_path() const;
    bool load_shard_of(Bytes key);
    void save();
    u64 position_or_dispute(const Entry& entry, size_t offset);
    void add(const Entry& entry, u64 position);
    std::optional<size_t> keep(const Entry& entry);
    Entry of_this_time(const std::vector<Era>& eras) const;
    std::optional<Entry> hint_like_a_neighbour(Bytes key) const;

    const CollectionFile& collection_;
    std::string saved_;
    std::unordered_map<u64, std::vector<Lender>> lenders_by_process_;
    std::optional<u64> process_;
    std::string file_path_;           // where the pool of this process is saved, if anywhere
    std::optional<ShardedFile> file_; // that of this process, while the pool is filled from it
    std::vector<bool> is_loaded_;     // by shard
    Buffer log_;
    EntryIndex index_;                               // a slot's state is 1 where contexts disagree
    std::unordered_map<u32, std::vector<Era>> eras_; // of addresses, by their slot's end mark
    std::map<u64, size_t> hints_;                    // relocation hints, by their target
    u64 position_ = 0;
};

} // namespace spmi

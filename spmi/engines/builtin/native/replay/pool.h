// Answers that do not depend on the method being compiled, gathered from all contexts of one
// process. It is built on the first miss, so a replay with no miss pays nothing for it.
#pragma once

#include "answers.h"
#include "collection_file.h"

#include <unordered_map>

namespace spmi {

class Pool {
public:
    explicit Pool(const CollectionFile& collection) : collection_(collection) {}

    // The entry is valid until another process is asked about.
    std::optional<Entry> find(u64 process, Bytes key);

private:
    void gather(u64 process);
    void add(const Entry& entry);

    const CollectionFile& collection_;
    std::unordered_map<u64, std::vector<u64>> offsets_by_process_;
    std::optional<u64> process_;
    Buffer log_;
    EntryIndex index_; // a slot's state is 1 where contexts disagree
};

} // namespace spmi

#include "mentions.h"

#include "error_trap.h"

namespace spmi {
namespace {

using namespace jit_info;

// Visits each handle once. One that throws does not cost the rest.
template <class Visit> void for_each(void* runtime, std::vector<u64>& handles, Visit visit) {
    std::sort(handles.begin(), handles.end());
    auto next = handles.begin();
    auto end = std::unique(next, handles.end());
    while (next != end) {
        trapped(runtime, [&] {
            while (next != end) {
                if (u64 handle = *next++) {
                    visit(handle);
                }
            }
        });
    }
}

} // namespace

void Mentions::notice(const resolveToken& call) {
    if (call.token->hField != 0) {
        fields_.push_back(call.token->hField);
    }
}

void Mentions::notice(const embedGenericHandle& call) {
    u64 handle = call.result->compileTimeHandle;
    switch (call.result->handleType) {
    case generic_handle_type::CLASS:
        return types_.push_back(handle);
    case generic_handle_type::METHOD:
        return methods_.push_back(handle);
    case generic_handle_type::FIELD:
        return named_fields_.push_back(handle);
    }
}

void Mentions::learn(AnswerLog& log, Names& names) {
    void* runtime = log.runtime();
    std::string name;
    for_each(runtime, methods_, [&](u64 method) { names.method(method, name); });
    for_each(runtime, types_, [&](u64 cls) { names.type(cls); });
    for_each(runtime, named_fields_, [&](u64 field) { names.field(field); });
    for_each(runtime, fields_, [&](u64 field) { log.learn(getFieldClass{field}); });
}

} // namespace spmi

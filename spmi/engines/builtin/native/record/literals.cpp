#include "literals.h"

#include "bodies.h"
#include "il.h"

namespace spmi {

std::string read_literal(void* runtime, u64 module, u32 token) {
    jit_info::getStringLiteral call{module, token};
    call.bufferSize = static_cast<u32>(max(0, int32(ask(runtime, call))));
    std::vector<u16> text(call.bufferSize);
    call.buffer = text.data();
    call.forward(runtime);
    return std::string(bytes_at(text.data(), text.size() * sizeof(u16)));
}

void Literals::notice(const jit_info::constructStringLiteral& call) {
    literals_.push_back({call.module, call.token});
}

void Literals::notice(const jit_info::getMethodInfo& call) {
    if (call.ret) {
        add_body(*call.info, false);
    }
}

void Literals::notice(const jit_info::reportInliningDecision& call) {
    if (call.result != inline_result::PASS) {
        return;
    }
    auto is_inlinee = [&](const Body& body) { return body.method == call.inlinee; };
    if (auto body = std::find_if(bodies_.rbegin(), bodies_.rend(), is_inlinee);
        body != bodies_.rend()) {
        body->is_in_the_code = true;
    }
}

// Generated IL has no lazy literals, and may not outlive its use.
void Literals::add_body(const METHOD_INFO& method, bool is_in_the_code) {
    if (!is_generated(method.scope)) {
        bodies_.push_back({method.ftn, method.scope, il_of(method), is_in_the_code});
    }
}

// On a path that throws, the code passes a literal's token to a helper. The JIT does not say which.
void Literals::add_lazy_ones() {
    for (const Body& body : bodies_) {
        if (!body.is_in_the_code) {
            continue;
        }
        for (Operand operand : find_operands(body.il)) {
            if (operand.kind == Operand::literal_token) {
                literals_.push_back({body.module, load<u32>(&body.il[operand.offset])});
            }
        }
    }
}

void Literals::learn(AnswerLog& log) {
    if (has_lazy_ones_) {
        add_lazy_ones();
    }
    for (auto [module, token] : literals_) {
        log.remark(Remark::literal, read_literal(log.runtime(), module, token), module, token);
    }
}

} // namespace spmi

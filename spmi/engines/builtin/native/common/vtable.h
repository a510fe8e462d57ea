// Calling and implementing the C++ interfaces of the runtime, by slot number and with no header.
#pragma once

#include "bytes.h"

#include <type_traits>

namespace spmi {

template <class... Calls> struct CallList {};

template <class Signature> struct Virtual;

template <class Result, class... Arguments> struct Virtual<Result(Arguments...)> {
    static Result call(void* self, unsigned slot, Arguments... arguments) {
        using Function = Result (*)(void*, Arguments...);
        return (*static_cast<Function**>(self))[slot](self, arguments...);
    }
};

// Makes a call on an object of the runtime or the JIT, and returns its result.
template <class Call> auto ask(void* object, Call call) {
    call.forward(object);
    return call.ret;
}

// An object that native callers take for an implementation of the listed interface. Each call
// arrives at `handler.handle(call)`.
template <class Handler, class List> class Implementation;

template <class Handler, class... Calls> class Implementation<Handler, CallList<Calls...>> {
public:
    explicit Implementation(Handler& handler) : handler_(&handler) {
        static const void* const slots[] = {reinterpret_cast<void*>(&Thunk<Calls>::enter)...};
        vtable_ = slots;
    }

private:
    template <class Call, class Signature = typename Call::Signature> struct Thunk;

    template <class Call, class Result, class... Arguments>
    struct Thunk<Call, Result(Arguments...)> {
        static Result enter(Implementation* self, Arguments... arguments) {
            Call call{arguments...};
            self->handler_->handle(call);
            if constexpr (!std::is_void_v<Result>) {
                return call.ret;
            }
        }
    };

    const void* const* vtable_; // first, where a C++ object keeps it
    Handler* handler_;
};

} // namespace spmi

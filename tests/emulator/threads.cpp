/* Runs a block's threads as fibers that give way at each barrier. Odd blocks run their threads in
 * reverse, so that a kernel cannot rely on their order. */
#include <stdlib.h>

#include "emulator.hpp"

/* Saves the callee-saved registers on this stack, and resumes another. */
extern "C" void switch_stack(void **save, void *resume);
asm(".text\n.hidden switch_stack\n.globl switch_stack\nswitch_stack:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "pop %rax; jmp *%rax\n");

namespace emulator {
position current asm("emulated_position");

namespace {
constexpr unsigned SAVED_REGISTERS = 6;
/* Not a power of two, or every stack's top would fall in one cache set. */
constexpr size_t STACK_BYTES = (64 << 10) + 576;
constexpr uint64_t EXITED_LANE = 0xdeadbeefdeadbeef;

enum class state { ready, at_warp, at_block, done };

struct fiber {
    void *stack;
    state now;
    uint3 index;
};

struct machine {
    alignas(16) char stacks[MOST_THREADS][STACK_BYTES];
    alignas(16) char arguments[4200];
    const kernel *code;
    fiber fibers[MOST_THREADS];
    fiber *running;
    void *scheduler;
    uint64_t brought[LANES], exchanged[LANES];
    int votes, counted_votes;
    bool orders_warp;
};

machine *const m = static_cast<machine *>(reserve(sizeof(machine)));

void give_way(state next) {
    m->running->now = next;
    switch_stack(&m->running->stack, m->scheduler);
}

void start_fiber() {
    m->code->call(m->code->function, m->arguments);
    give_way(state::done);
}

void prepare_fiber(unsigned index) {
    void **top = reinterpret_cast<void **>(m->stacks[index] + STACK_BYTES) - 2;
    *top = reinterpret_cast<void *>(start_fiber);
    m->fibers[index].stack = top - SAVED_REGISTERS;
    m->fibers[index].now = state::ready;
}

/* Until every lane has ended or waits for the block. */
void run_warp(fiber *lanes, unsigned count, bool reversed) {
    for (;;) {
        unsigned at_warp = 0, at_block = 0;
        for (unsigned step = 0; step < count; step++) {
            unsigned lane = reversed ? count - 1 - step : step;
            m->brought[lane] = EXITED_LANE;
            if (lanes[lane].now != state::done) {
                m->running = &lanes[lane];
                current.thread = lanes[lane].index;
                current.lane = lane;
                resume_thread(m->running - m->fibers);
                switch_stack(&m->scheduler, lanes[lane].stack);
            }
            at_warp += lanes[lane].now == state::at_warp;
            at_block += lanes[lane].now == state::at_block;
        }
        if (at_warp == 0) {
            return;
        }
        if (at_block > 0) {
            reject("some lanes wait for their warp while others wait for the block");
        }
        if (m->orders_warp) {
            pass_warp_barrier((lanes - m->fibers) / LANES);
            m->orders_warp = false;
        }
        for (unsigned lane = 0; lane < LANES; lane++) {
            m->exchanged[lane] = lane < count ? m->brought[lane] : EXITED_LANE;
        }
    }
}

void run_block(unsigned threads, bool reversed) {
    unsigned warps = (threads + LANES - 1) / LANES;
    for (unsigned i = 0; i < threads; i++) {
        prepare_fiber(i);
    }
    begin_block();
    for (bool waiting = true; waiting; pass_block_barrier()) {
        m->counted_votes = m->votes;
        m->votes = 0;
        for (unsigned step = 0; step < warps; step++) {
            unsigned first = (reversed ? warps - 1 - step : step) * LANES;
            run_warp(m->fibers + first, min(LANES, threads - first), reversed);
        }
        waiting = false;
        for (unsigned i = 0; i < threads && !waiting; i++) {
            waiting = m->fibers[i].now == state::at_block;
        }
    }
}
} // namespace

const range thread_memory = {reinterpret_cast<uintptr_t>(m), sizeof *m};

bool is_deleted(const char *file, int line) {
    static const char *const deleted = getenv("EMULATED_GPU_DELETED_BARRIER");
    const char *colon = deleted ? strrchr(deleted, ':') : nullptr;
    if (!colon || atoi(colon + 1) != line) {
        return false;
    }
    size_t length = colon - deleted;
    return strlen(file) >= length && memcmp(file + strlen(file) - length, deleted, length) == 0;
}

int meet_block(bool vote) {
    m->votes += vote;
    give_way(state::at_block);
    return m->counted_votes;
}

const uint64_t *meet_warp(unsigned mask, uint64_t value) {
    if (mask != ~0U) {
        reject("only whole warps are emulated");
    }
    m->brought[current.lane] = value;
    give_way(state::at_warp);
    return m->exchanged;
}

void synchronise_warp(unsigned mask) {
    m->orders_warp = true;
    meet_warp(mask, 0);
}

void run_grid(const kernel &code, dim3 grid, dim3 threads, const void *arguments,
              size_t shared_bytes) {
    unsigned count = threads.x * threads.y * threads.z;
    m->code = &code;
    memcpy(m->arguments, arguments, code.argument_bytes);
    begin_launch(shared_bytes);
    for (unsigned i = 0; i < count; i++) {
        m->fibers[i].index = {i % threads.x, i / threads.x % threads.y, i / threads.x / threads.y};
    }
    current.threads = {threads.x, threads.y, threads.z};
    current.grid = {grid.x, grid.y, grid.z};
    for (size_t b = 0; b < size_t{grid.x} * grid.y * grid.z; b++) {
        current.block = {unsigned(b % grid.x), unsigned(b / grid.x % grid.y),
                         unsigned(b / grid.x / grid.y)};
        run_block(count, b % 2 == 1);
    }
}
} // namespace emulator

unsigned __ballot_sync(unsigned mask, int vote) {
    const uint64_t *votes = emulator::meet_warp(mask, vote != 0);
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < emulator::LANES; lane++) {
        ballot |= unsigned{votes[lane] == 1} << lane;
    }
    return ballot;
}

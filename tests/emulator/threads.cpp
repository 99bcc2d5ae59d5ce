/* Runs a block's threads as fibers that give way at each barrier. Odd blocks run their threads in
 * reverse, so that a missing barrier shows as a wrong answer. */
#include <sys/mman.h>

#include "emulator.hpp"

/* Saves the callee-saved registers on this stack, and resumes another. */
extern "C" void switch_stack(void **save, void *resume);
asm(".text\n.hidden switch_stack\n.globl switch_stack\nswitch_stack:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "pop %rax; jmp *%rax\n");

namespace emulator {
__thread position here = {};
__thread char *dynamic_shared_memory;

namespace {
constexpr unsigned MOST_THREADS = 1024, LANES = 32, SAVED_REGISTERS = 6;
/* Not a power of two, or every stack's top would fall in one cache set. */
constexpr size_t STACK_BYTES = (64 << 10) + 576;
constexpr uint64_t EXITED_LANE = 0xdeadbeefdeadbeef;

enum class state { ready, at_warp, at_block, done };

struct fiber {
    void *stack;
    state now;
    dim3 index;
};

struct machine {
    alignas(16) char stacks[MOST_THREADS][STACK_BYTES];
    alignas(16) char arguments[4200];
    alignas(16) char shared[MOST_SHARED_BYTES];
    const kernel *code;
    fiber fibers[MOST_THREADS];
    fiber *running;
    void *scheduler;
    uint64_t brought[LANES], exchanged[LANES];
    int votes, counted_votes;
};

struct machine_holder {
    machine *mapped = nullptr;
    ~machine_holder() {
        if (mapped) {
            munmap(mapped, sizeof *mapped);
        }
    }
};

__thread machine *active;

void give_way(state next) {
    machine *m = active;
    m->running->now = next;
    switch_stack(&m->running->stack, m->scheduler);
}

void start_fiber() {
    active->code->call(active->code->function, active->arguments);
    give_way(state::done);
}

void prepare_fiber(machine *m, unsigned index) {
    void **top = reinterpret_cast<void **>(m->stacks[index] + STACK_BYTES) - 2;
    *top = reinterpret_cast<void *>(start_fiber);
    m->fibers[index].stack = top - SAVED_REGISTERS;
    m->fibers[index].now = state::ready;
}

/* Until every lane has ended or waits for the block. */
void run_warp(machine *m, fiber *lanes, unsigned count, bool reversed) {
    for (;;) {
        unsigned at_warp = 0, at_block = 0;
        for (unsigned step = 0; step < count; step++) {
            unsigned lane = reversed ? count - 1 - step : step;
            m->brought[lane] = EXITED_LANE;
            if (lanes[lane].now != state::done) {
                m->running = &lanes[lane];
                here.thread = lanes[lane].index;
                here.lane = lane;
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
        for (unsigned lane = 0; lane < LANES; lane++) {
            m->exchanged[lane] = lane < count ? m->brought[lane] : EXITED_LANE;
        }
    }
}

void run_block(machine *m, unsigned threads, bool reversed) {
    unsigned warps = (threads + LANES - 1) / LANES;
    for (unsigned i = 0; i < threads; i++) {
        prepare_fiber(m, i);
    }
    for (bool waiting = true; waiting;) {
        m->counted_votes = m->votes;
        m->votes = 0;
        for (unsigned step = 0; step < warps; step++) {
            unsigned first = (reversed ? warps - 1 - step : step) * LANES;
            run_warp(m, m->fibers + first, min(LANES, threads - first), reversed);
        }
        waiting = false;
        for (unsigned i = 0; i < threads && !waiting; i++) {
            waiting = m->fibers[i].now == state::at_block;
        }
    }
}
} // namespace

bool in_kernel() {
    return active != nullptr;
}

bool is_thread_memory(const void *address) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(active) <
           sizeof *active;
}

int meet_block(bool vote) {
    active->votes += vote;
    give_way(state::at_block);
    return active->counted_votes;
}

const uint64_t *meet_warp(unsigned mask, uint64_t value) {
    if (mask != ~0U) {
        reject("only whole warps are emulated");
    }
    active->brought[here.lane] = value;
    give_way(state::at_warp);
    return active->exchanged;
}

void run_grid(const kernel &code, dim3 grid, dim3 threads, const void *arguments,
              size_t shared_bytes) {
    static thread_local machine_holder holder;
    unsigned count = threads.x * threads.y * threads.z;
    if (!holder.mapped) {
        void *memory = mmap(nullptr, sizeof(machine), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) {
            reject("no memory for the threads' stacks");
        }
        holder.mapped = static_cast<machine *>(memory);
    }
    machine *m = active = holder.mapped;
    m->code = &code;
    memcpy(m->arguments, arguments, code.argument_bytes);
    dynamic_shared_memory = m->shared;
    for (unsigned i = 0; i < count; i++) {
        m->fibers[i].index = {i % threads.x, i / threads.x % threads.y, i / threads.x / threads.y};
    }
    here.threads = threads;
    here.grid = grid;
    for (size_t b = 0; b < size_t{grid.x} * grid.y * grid.z; b++) {
        here.block = dim3(b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y);
        memset(m->shared, 0xcd, shared_bytes);
        run_block(m, count, b % 2 == 1);
    }
    active = nullptr;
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

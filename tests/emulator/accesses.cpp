/* Checks each load and store in gpu/: that it is in bounds, and that it races with no other.
 *
 * Each word that kernels may write keeps its last write and its reads. Two accesses race if one
 * writes, they are not both atomic, and no barrier that both threads passed lies between them.
 * That does not depend on the order in which threads happen to run. */
#include <stdlib.h>

#include <vector>

#include "emulator.hpp"

namespace emulator {
alignas(16) char dynamic_shared_memory[MOST_SHARED_BYTES];

namespace {
enum class kind { read, write, atomic, unordered };

/* As a warp or a lane: accesses by more than one, which no thread can claim as its own. */
constexpr unsigned SEVERAL = 63;

struct stamp {
    uint64_t time : 47;
    uint64_t is_atomic : 1;
    uint64_t bytes : 4; /* a bit for each of the word's */
    uint64_t warp : 6;
    uint64_t lane : 6;
};

struct history {
    stamp write, read;
};

/* Time moves on at each launch, block and barrier. */
uint64_t now, launch_start, block_start, block_barrier, warp_barriers[MOST_THREADS / LANES];
unsigned warp, lane;

const char *const races_wanted = getenv("EMULATED_GPU_RACES");
const bool finds_races = !races_wanted || strcmp(races_wanted, "0") != 0;
history *const scratch_words = static_cast<history *>(reserve(SCRATCH_SPACE / 4 * sizeof(history)));
history *shared_words;
std::vector<uint32_t *> written_shared;
range past_dynamic_shared;
traffic counted;

/* `since` is when the memory's life began: earlier accesses were to another's. */
inline bool is_ordered(stamp earlier, uint64_t since) {
    if (earlier.time < block_barrier) {
        return earlier.time < since || earlier.time >= block_start;
    }
    return earlier.warp == warp && (earlier.lane == lane || earlier.time < warp_barriers[warp]);
}

/* Keeps the earlier of two unordered accesses, as one that several threads made. */
inline void join(stamp *kept, stamp added, uint64_t since) {
    if (is_ordered(*kept, since)) {
        *kept = added;
    } else if (kept->bytes & added.bytes) {
        kept->bytes &= added.bytes;
        kept->lane = SEVERAL;
        kept->warp = kept->warp == added.warp ? kept->warp : SEVERAL;
    }
}

template <kind how>
inline void check_word(history *word, unsigned bytes, uint64_t since, const void *at) {
    stamp added = {now, how == kind::atomic, bytes, warp, lane};
    bool both_atomic = how == kind::atomic && word->write.is_atomic;
    if (!is_ordered(word->write, since) && (word->write.bytes & bytes) && !both_atomic) {
        reject(how == kind::read ? "a race: a read after a write" : "a race: two writes", at);
    }
    if (how == kind::read) {
        return join(&word->read, added, since);
    }
    if (!is_ordered(word->read, since) && (word->read.bytes & bytes)) {
        reject("a race: a write after a read", at);
    }
    if (both_atomic) {
        join(&word->write, added, since);
    } else {
        word->write = added;
    }
}

template <kind how>
inline void check_words(history *words, const char *at, size_t offset, size_t bytes,
                        bool is_shared) {
    for (size_t end = offset + bytes; finds_races && how != kind::unordered && offset < end;) {
        size_t here = min(4 - offset % 4, end - offset);
        history *word = words + offset / 4;
        if (is_shared && how != kind::read && word->write.time < block_start) {
            written_shared.push_back(reinterpret_cast<uint32_t *>(image.start) + offset / 4);
        }
        check_word<how>(word, ((1U << here) - 1) << offset % 4,
                        is_shared ? block_start : launch_start, at);
        offset += here;
    }
}

template <kind how> inline void check_device(const char *at, size_t bytes) {
    size_t offset = reinterpret_cast<uintptr_t>(at) - device_memory.start;
    size_t last = offset + bytes - 1;
    granule held = granules[last / GRANULE];
    if (last % GRANULE >= held.valid_bytes) {
        reject("a kernel went outside its block or its piece of scratch", at);
    }
    if (how != kind::unordered) {
        (how == kind::read ? counted.loaded : counted.stored) += bytes;
    }
    if (held.is_scratch) {
        check_words<how>(scratch_words, at, offset, bytes, false);
    } else if (how == kind::write || how == kind::atomic) {
        reject("a kernel wrote to a resident block", at);
    }
}

template <kind how> inline void check(const void *address, size_t bytes) {
    const char *at = static_cast<const char *>(address);
    if (thread_memory.holds(at)) {
        return;
    }
    if (!thread_memory.holds(&at)) {
        if (device_memory.holds(at)) {
            reject("host code touched device memory", at);
        }
    } else if (device_memory.holds(at)) {
        check_device<how>(at, bytes);
    } else if (!image.holds(at)) {
        reject("a kernel touched host memory", at);
    } else if (past_dynamic_shared.holds(at + bytes - 1)) {
        reject("a kernel went past its dynamic shared memory", at);
    } else {
        check_words<how>(shared_words, at, reinterpret_cast<uintptr_t>(at) - image.start, bytes,
                         true);
    }
}
} // namespace

void begin_launch(size_t dynamic_shared_bytes) {
    if (!shared_words) {
        shared_words = static_cast<history *>(reserve((image.size / 4 + 1) * sizeof(history)));
        memset(dynamic_shared_memory, JUNK, MOST_SHARED_BYTES);
    }
    past_dynamic_shared = {reinterpret_cast<uintptr_t>(dynamic_shared_memory) +
                               dynamic_shared_bytes,
                           MOST_SHARED_BYTES - dynamic_shared_bytes};
    counted = {};
    launch_start = ++now;
}

/* No block finds what the last one left in shared memory. */
void begin_block() {
    for (uint32_t *word : written_shared) {
        memset(word, JUNK, sizeof *word);
    }
    written_shared.clear();
    block_barrier = block_start = ++now;
}

void pass_block_barrier() {
    block_barrier = ++now;
}

void pass_warp_barrier(unsigned passing) {
    warp_barriers[passing] = ++now;
}

void resume_thread(unsigned index) {
    warp = index / LANES;
    lane = index % LANES;
}

traffic launch_traffic() {
    return counted;
}

void check_atomic(const void *address, size_t bytes) {
    check<kind::atomic>(address, bytes);
}

/* GCC calls these before each access. A volatile one is a race that the kernel means. */
#define HOOK(name, how, bytes)                                                                     \
    extern "C" __attribute__((flatten)) void __tsan_##name(const void *address) {                  \
        check<kind::how>(address, bytes);                                                          \
    }
#define HOOKS(bytes)                                                                               \
    HOOK(read##bytes, read, bytes)                                                                 \
    HOOK(write##bytes, write, bytes)                                                               \
    HOOK(volatile_read##bytes, unordered, bytes)                                                   \
    HOOK(volatile_write##bytes, unordered, bytes)
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

extern "C" void __tsan_read_range(const void *address, size_t bytes) {
    check<kind::read>(address, bytes);
}
extern "C" void __tsan_write_range(const void *address, size_t bytes) {
    check<kind::write>(address, bytes);
}
extern "C" char __tsan_atomic8_load(const char *guard, int) {
    return __atomic_load_n(guard, __ATOMIC_ACQUIRE);
}
extern "C" void __tsan_init() {}
} // namespace emulator

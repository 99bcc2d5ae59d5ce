/* `emulator-mistakes NAME` runs a launcher with that mistake in it, to show that the emulator
 * catches it. It exits with 0 if the answer was right, and 1 if it was wrong. */
#include <stdio.h>

#include "gpu/stream.cuh"

namespace {

constexpr unsigned BLOCKS = 2, THREADS = 64, COUNT = BLOCKS * THREADS;

enum mistake {
    NONE,
    NO_BLOCK_BARRIER,
    NO_WARP_BARRIER,
    NO_BARRIER_BEFORE_REUSE,
    NO_ATOMIC,
    READS_ANOTHER_BLOCK,
    OVERRUNS_SCRATCH,
    OVERRUNS_SHARED,
    READS_FREED_SCRATCH,
    WRITES_RESIDENT,
    READS_HOST,
    NO_FILL,
    NO_WAIT,
    MISTAKES
};
const char *const NAMES[MISTAKES] = {"none",
                                     "no-block-barrier",
                                     "no-warp-barrier",
                                     "no-barrier-before-reuse",
                                     "no-atomic",
                                     "reads-another-block",
                                     "overruns-scratch",
                                     "overruns-shared",
                                     "reads-freed-scratch",
                                     "writes-resident",
                                     "reads-host",
                                     "no-fill",
                                     "no-wait"};

struct job {
    mistake made;
    const int *in;
    int *out, *total;
};

/* Passes each value through shared memory by way of another warp and another lane, and back. */
__global__ void shuffle_and_sum(job j) {
    int *tile = dynamic_shared<int>();
    unsigned self = threadIdx.x, at = blockIdx.x * THREADS + self;
    tile[(self ^ WARP) + (j.made == OVERRUNS_SHARED)] = j.in[at + (j.made == OVERRUNS_SCRATCH)];
    if (j.made != NO_BLOCK_BARRIER) {
        __syncthreads();
    }
    int value = tile[self ^ WARP ^ 1];
    if (j.made != NO_BARRIER_BEFORE_REUSE) {
        __syncthreads();
    }
    tile[self ^ 1] = value;
    if (j.made != NO_WARP_BARRIER) {
        __syncwarp();
    }
    j.out[at] = j.made == READS_ANOTHER_BLOCK ? j.out[(at + THREADS) % COUNT] : tile[self];
    if (j.made == NO_ATOMIC) {
        *j.total += value;
    } else {
        atomicAdd(j.total, value);
    }
}

status run(task *t, stream *s, mistake made, bool *is_right) {
    static int results[COUNT], total;
    int *values = static_cast<int *>(task_allocate(t, COUNT, sizeof(int)));
    for (unsigned i = 0; i < COUNT; i++) {
        values[i] = static_cast<int>(i);
    }
    int *uploaded = nullptr;
    job j = {made, nullptr, nullptr, nullptr};
    TRY(stream_open(t, s));
    TRY(stream_upload(t, s, values, COUNT, &uploaded));
    TRY(stream_scratch(t, s, 1, &j.total));
    TRY(stream_fill(t, s, j.total, 0, made == NO_FILL ? 0 : sizeof total));
    size_t mark = s->scratch_used;
    TRY(stream_scratch(t, s, COUNT, &j.out));
    j.in = made == READS_HOST ? values : uploaded;
    if (made == READS_FREED_SCRATCH) {
        s->scratch_used = mark;
        TRY(stream_scratch(t, s, 1, &uploaded));
    } else if (made == WRITES_RESIDENT) {
        TRY(cuda_status(t, cudaMalloc(&j.out, sizeof results)));
    }
    TRY(launch(t, s, shuffle_and_sum, BLOCKS, THREADS, j, THREADS * sizeof(int)));
    TRY(stream_start_download(t, s, results, j.out, sizeof results));
    TRY(stream_start_download(t, s, &total, j.total, sizeof total));
    if (made != NO_WAIT) {
        TRY(stream_wait(t, s));
    }
    *is_right = memcmp(results, values, sizeof results) == 0 && total == COUNT * (COUNT - 1) / 2;
    return STATUS_OK;
}

/* More than staging and every download slot hold, with its source overwritten at once. */
status round_trip(task *t, stream *s, bool *is_right) {
    constexpr size_t WORDS = (DOWNLOAD_SLOTS + 1) * DOWNLOAD_SLOT_BYTES / sizeof(int) + 5;
    int *sent = static_cast<int *>(task_allocate(t, 2 * WORDS, sizeof(int)));
    int *received = sent + WORDS, *on_device = nullptr;
    for (size_t i = 0; i < WORDS; i++) {
        sent[i] = static_cast<int>(i);
    }
    TRY(stream_upload(t, s, sent, WORDS, &on_device));
    TRY(stream_start_download(t, s, received, on_device, WORDS * sizeof(int)));
    TRY(stream_finish(t, s, stream_fill(t, s, on_device, 0, WORDS * sizeof(int))));
    *is_right &= memcmp(sent, received, WORDS * sizeof(int)) == 0;
    return STATUS_OK;
}

} // namespace

int main(int count, char **words) {
    static runtime shared;
    static stream s;
    for (int made = 0; made < MISTAKES && count == 2; made++) {
        if (strcmp(words[1], NAMES[made]) == 0) {
            task t;
            bool is_right = false;
            task_start(&t, &shared);
            if (run(&t, &s, static_cast<mistake>(made), &is_right) != STATUS_OK ||
                (made == NONE && round_trip(&t, &s, &is_right) != STATUS_OK)) {
                fprintf(stderr, "%s\n", t.message);
                return 2;
            }
            fprintf(stderr, "the answer is %s\n", is_right ? "right" : "wrong");
            return is_right ? 0 : 1;
        }
    }
    return 2;
}

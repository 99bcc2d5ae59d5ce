/* Streams and events. Work runs only when something waits for it, and then no more of it than
 * that needs, so a missing wait shows as a wrong answer. */
#include <unistd.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "emulator.hpp"

using namespace emulator;

struct emulated_stream {
    std::deque<std::function<void()>> pending;
    size_t queued = 0;
    const char *hangs_on = nullptr;
};

struct emulated_event {
    emulated_stream *stream = nullptr;
    size_t position = 0;
};

namespace {
std::mutex running;
std::atomic<int> hung_streams;

/* Only the thread that holds a stream queues to it or waits for it. */
emulated_stream *resolve(cudaStream_t stream) {
    static thread_local emulated_stream per_thread;
    return stream == cudaStreamPerThread ? &per_thread : stream;
}

void run_until(emulated_event event) {
    emulated_stream *s = event.stream;
    while (s && s->queued - s->pending.size() < event.position) {
        s->pending.front()();
        s->pending.pop_front();
    }
}

cudaError_t wait_until(emulated_event event) {
    emulated_stream *s = event.stream;
    if (s && s->hangs_on) {
        while (access(s->hangs_on, F_OK) == 0) {
            usleep(1000);
        }
        s->hangs_on = nullptr;
        hung_streams--;
    }
    std::lock_guard<std::mutex> held(running);
    run_until(event);
    return lasting_error();
}
} // namespace

cudaError_t emulator::enqueue(cudaStream_t stream, std::function<void()> work) {
    emulated_stream *s = resolve(stream);
    s->pending.push_back(std::move(work));
    s->queued++;
    return lasting_error();
}

void emulator::hang(cudaStream_t stream, const char *path) {
    stream->hangs_on = path;
    hung_streams++;
}

void emulator::wait_for_device() {
    while (hung_streams > 0) {
        usleep(1000);
    }
    std::lock_guard<std::mutex> held(running);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    *stream = new emulated_stream;
    return lasting_error();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    if (stream != cudaStreamPerThread) {
        trace("wait");
    }
    return wait_until({resolve(stream), resolve(stream)->queued});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    return enqueue(stream, [recorded = *event] { run_until(recorded); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new emulated_event;
    return lasting_error();
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *event = {stream, stream->queued};
    return lasting_error();
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return event->stream && event->stream->hangs_on ? cudaErrorNotReady
                                                    : cudaEventSynchronize(event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    trace("wait");
    return wait_until(*event);
}

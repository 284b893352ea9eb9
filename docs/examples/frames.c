/*
 * A camera writes large frames straight into shared memory, and three processes read every one
 * where it lies. The stream is lossless and short, so the camera waits for the slowest of them.
 *
 *     cc frames.c $(pkg-config --cflags --libs ringlane)
 */
#include <err.h>
#include <inttypes.h>
#include <ringlane/stream.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FRAME_BYTES = 1280 * 720,
    FRAMES = 100,
    READERS = 3,
};

static void check(int rc)
{
    if (rc < 0)
        errx(1, "%s", rlq_last_error());
}

static rlq_stream *open_camera(rlq_store **store)
{
    const rlq_stream_options options = {.struct_size = sizeof options,
                                        .flags = RLQ_STREAM_MEMORY | RLQ_STREAM_LOSSLESS,
                                        .max_entries = 4};
    rlq_stream *stream;
    check(rlq_open(NULL, NULL, store));
    check(rlq_stream_open(*store, "camera", &options, &stream));
    return stream;
}

static void read_frames(int reader)
{
    rlq_store *store;
    rlq_stream *camera = open_camera(&store);

    /* From this seek until we close or die, the stream keeps what we have yet to read. */
    check(rlq_stream_seek(camera, (rlq_entry_id){0, 0}, RLQ_SEEK_END));
    uint64_t light = 0;
    for (int i = 0; i < FRAMES; i++) {
        rlq_entry frame;
        size_t count;
        check(rlq_stream_read(camera, RLQ_FOREVER, &frame, 1, &count));

        /* The very bytes that the camera wrote. They are valid until our next read. */
        const uint8_t *pixels = frame.data;
        for (size_t pixel = 0; pixel < frame.size; pixel++)
            light += pixels[pixel];
    }
    printf("reader %d: %d frames, total light %" PRIu64 "\n", reader, FRAMES, light);
    rlq_close(store);
}

static void write_frames(void)
{
    rlq_store *store;
    rlq_stream *camera = open_camera(&store);

    /* Nothing is kept for a reader that has yet to arrive. */
    for (rlq_stream_stats stats = {.struct_size = sizeof stats}; stats.readers < READERS;
         usleep(1000))
        check(rlq_stream_stat(store, "camera", &stats));

    for (int brightness = 1; brightness <= FRAMES; brightness++) {
        rlq_draft frame;
        check(rlq_stream_reserve(camera, FRAME_BYTES, NULL, &frame));
        memset(frame.data, brightness, frame.size);
        check(rlq_stream_commit(camera, &frame, NULL));
    }
    rlq_close(store);
}

int main(void)
{
    for (int reader = 1; reader <= READERS; reader++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            read_frames(reader);
            return 0;
        }
    }
    write_frames();

    int status, failures = 0;
    while (wait(&status) > 0)
        failures += status != 0;
    return failures > 0;
}

/* An open-loop client of Redis: requests are due at random times, whether or not the earlier ones
 * have been answered. A latency runs from that time, so a stall counts for all who wait in it. */
#include "redis.h"

#define WARMUP 16

static uint64_t keys, rate, seed;
static int bytes;

/* Von Neumann's method for the exponential distribution, which needs no logarithm. */
static uint64_t
next_gap(void)
{
    for (uint64_t whole = 0;; whole++) {
        const uint64_t first = ff_random(&seed);
        unsigned falling = 1;
        for (uint64_t last = first, next; (next = ff_random(&seed)) < last; last = next)
            falling++;
        if (falling % 2)
            return ((whole << 24) + (first >> 40)) * 1000000000 / rate >> 24;
    }
}

/* Returns whether the socket took it. */
static int
send_request(uint64_t number, int saves)
{
    int size = saves ? sprintf(line, "BGSAVE\r\n")
                     : sprintf(line, "SET key:%" PRIu64 " %0*d\r\n",
                               ff_random(&(uint64_t){seed + number}) % keys, bytes, (int)number);
    ssize_t sent = send(fileno(requests), line, size, MSG_DONTWAIT);
    if (sent != size && (sent >= 0 || errno != EAGAIN))
        ff_fail("sending to Redis");
    return sent == size;
}

/* Returns how many answers have ended. Each is one line, and an error's starts with a minus. */
static uint64_t
take_answers(void)
{
    const ssize_t size = read(fileno(answers), line, sizeof line - 1);
    if (size <= 0 || memchr(line, '-', size)) {
        fprintf(stderr, "Redis ended or failed: %.*s\n", size > 0 ? (int)size : 0, line);
        exit(1);
    }
    uint64_t count = 0;
    for (ssize_t at = 0; at < size; at++)
        count += line[at] == '\n';
    return count;
}

/* The request with the number `save` asks for the snapshot, and has no latency of its own. */
static void
serve(const uint64_t *due, uint64_t count, uint64_t save)
{
    const uint64_t start = ff_nanoseconds();
    for (uint64_t sent = 0, answered = 0; answered < count;) {
        uint64_t now = ff_nanoseconds() - start;
        while (sent < count && due[sent] <= now && send_request(sent, sent == save))
            sent++;
        now = ff_nanoseconds() - start;
        const int is_early = sent < count && due[sent] > now;
        const uint64_t wait = is_early ? due[sent] - now : 0;
        struct pollfd socket = {fileno(answers), POLLIN | (sent < count && !is_early ? POLLOUT : 0),
                                0};
        ppoll(&socket, 1,
              is_early ? &(struct timespec){wait / 1000000000, wait % 1000000000} : NULL, NULL);
        if (!(socket.revents & ~POLLOUT))
            continue;
        const uint64_t end = answered + take_answers();
        for (now = ff_nanoseconds() - start; answered < end; answered++)
            if (answered != save)
                ff_latency(now - due[answered]);
    }
}

int
main(int argc, char **argv)
{
    (void)argc;
    const uint64_t saves = ff_parameter(argv, "snapshot");
    const uint64_t count = ff_parameter(argv, "requests") + saves;
    keys = ff_parameter(argv, "keys");
    rate = ff_parameter(argv, "rate");
    seed = ff_parameter(argv, "seed");
    bytes = ff_parameter(argv, "bytes");
    start_full_server(keys, bytes);
    uint64_t *due = (uint64_t *)ff_map((count + WARMUP) * sizeof *due);
    for (uint64_t number = 1; number < count + WARMUP; number++)
        due[number] = due[number - 1] + next_gap();

    ff_ready();
    serve(due, WARMUP, WARMUP);
    seed += WARMUP;
    ff_begin();
    serve(due, count, saves ? count / 4 : count);
    if (saves)
        await_saver();
    ff_end();
    return 0;
}

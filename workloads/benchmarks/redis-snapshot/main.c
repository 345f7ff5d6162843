/* The client of a Redis server: it fills the database, starts a save and overwrites random keys.
 * Each write to a page that the saving child still shares copies that page. */
#include "redis.h"

/* Commands that are sent before their answers are read. */
#define PIPELINE 16

static void
write_keys(uint64_t writes, uint64_t keys, int bytes, uint64_t *seed)
{
    for (uint64_t done = 1; done <= writes; done++) {
        uint64_t random = ff_random(seed);
        fprintf(requests, "SET key:%" PRIu64 " %0*d\r\n", random % keys, bytes, (int)done);
        if (done % PIPELINE == 0 || done == writes)
            await_answers((done - 1) % PIPELINE + 1);
    }
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t keys = ff_parameter(argv, "keys"), writes = ff_parameter(argv, "writes");
    uint64_t seed = ff_parameter(argv, "seed");
    int bytes = ff_parameter(argv, "bytes");
    start_full_server(keys, bytes);

    ff_ready();
    write_keys(PIPELINE, keys, bytes, &seed);
    ff_begin();
    fputs("BGSAVE\r\n", requests);
    await_answers(1);
    await_saver();
    struct pollfd end = {syscall(SYS_pidfd_open, saver, 0), POLLIN, 0};
    if (end.fd < 0)
        ff_fail("pidfd_open");
    write_keys(writes, keys, bytes, &seed);
    poll(&end, 1, -1);
    ff_end();
    if (access("dump.rdb", F_OK))
        ff_fail("the snapshot");
    return 0;
}

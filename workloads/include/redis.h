/* Starts Debian's Redis, and talks to it over a Unix socket. */
#ifndef FAULTFLOOR_REDIS_H
#define FAULTFLOOR_REDIS_H

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "workers.h"

#define SOCKET "redis.socket"

static pid_t server, saver;
static FILE *server_log, *requests, *answers;
static char line[4096];

static inline char *
read_line(FILE *from)
{
    if (!fgets(line, sizeof line, from)) {
        fprintf(stderr, "Redis ended after: %s\n", line);
        exit(1);
    }
    return line;
}

/* Returns what follows `words`. Releases of Redis differ in their capitals. */
static inline char *
await_log(const char *words)
{
    while (!strcasestr(read_line(server_log), words))
        ;
    return strcasestr(line, words) + strlen(words);
}

static inline void
await_answers(unsigned count)
{
    fflush(requests);
    while (count--) {
        if (*read_line(answers) != '+') {
            fprintf(stderr, "Redis answered: %s\n", line);
            exit(1);
        }
    }
}

/* Client and server outrank the saver, so on one core it cannot finish before the writes. */
static inline void
outrank_children(void)
{
    if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1}))
        ff_fail("sched_setscheduler");
}

static inline void
start_server(void)
{
    /* On a real host, /tmp may hold another Redis's files. */
    if (chdir(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp"))
        ff_fail("chdir");
    int log[2];
    if (pipe(log))
        ff_fail("pipe");
    if ((server = ff_fork()) == 0) {
        dup2(log[1], STDOUT_FILENO);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        outrank_children();
        execl("/usr/bin/redis-check-rdb", "redis-server", "--port", "0", "--unixsocket", SOCKET,
              "--dir", ".", "--save", "", "--hz", "1", "--enable-debug-command", "yes", NULL);
        ff_fail("starting Redis");
    }
    close(log[1]);
    server_log = fdopen(log[0], "r");
    await_log("ready to accept connections");

    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    struct sockaddr_un address = {AF_UNIX, SOCKET};
    if (connect(connection, (struct sockaddr *)&address, sizeof address))
        ff_fail("connecting to Redis");
    requests = fdopen(connection, "w");
    answers = fdopen(connection, "r");
}

/* Its own and its reaped children's, or 0 if it is gone. */
static inline long
faults_of(pid_t process)
{
    long own = 0, children = 0;
    snprintf(line, sizeof line, "/proc/%d/stat", process);
    FILE *file = fopen(line, "r");
    if (file) {
        if (sscanf(strrchr(read_line(file), ')'), ") %*c %*d %*d %*d %*d %*d %*u %ld %ld", &own,
                   &children) != 2)
            ff_fail("reading /proc");
        fclose(file);
    }
    return own + children;
}

static inline long
faults_of_redis(void)
{
    return faults_of(server) + faults_of(saver);
}

static inline void
start_full_server(uint64_t keys, int bytes)
{
    start_server();
    outrank_children();
    fprintf(requests, "DEBUG POPULATE %" PRIu64 " key %d\r\n", keys, bytes);
    await_answers(1);
    ff_other_faults = faults_of_redis;
}

static inline void
await_saver(void)
{
    saver = atoi(await_log("saving started by pid"));
}

#endif

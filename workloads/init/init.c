/* The guest's only service: wait at the boot checkpoint, then fetch one job and run it.
 *
 * A job is a line of space-separated arguments, followed by a static program. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "faultfloor.h"

#define PROGRAM "/workload"
#define MAX_ARGUMENTS 64
#define SHELL_SIGNAL_BASE 128

static char chunk[1 << 16];
static char argument_line[4096];

static size_t
read_job(size_t offset)
{
    return M5_CALL(M5_READ_FILE, chunk, sizeof chunk, offset);
}

static void
fetch_job(char **argv)
{
    /* The simulator can only write to pages that are mapped. */
    memset(chunk, 0, sizeof chunk);
    char *newline = memchr(chunk, '\n', read_job(0));
    if (!newline || (size_t)(newline - chunk) >= sizeof argument_line) {
        errno = EINVAL;
        ff_fail("init: reading the job");
    }
    memcpy(argument_line, chunk, newline - chunk);
    argv[0] = strtok(argument_line, " ");
    for (int i = 1; i < MAX_ARGUMENTS - 1 && argv[i - 1]; i++)
        argv[i] = strtok(NULL, " ");

    int file = open(PROGRAM, O_WRONLY | O_CREAT, 0755);
    size_t offset = newline + 1 - chunk;
    for (ssize_t size; (size = read_job(offset)); offset += size)
        if (write(file, chunk, size) != size)
            ff_fail("init: writing " PROGRAM);
    close(file);
}

int
main(void)
{
    /* A user's own kernel may lack either, and only some workloads need them. */
    mount("proc", "/proc", "proc", 0, NULL);
    mount("dev", "/dev", "devtmpfs", 0, NULL);
    M5_CALL(M5_CHECKPOINT, 0, 0, 0);

    char *argv[MAX_ARGUMENTS] = {0};
    fetch_job(argv);
    pid_t child = fork();
    if (child == 0) {
        execve(PROGRAM, argv, (char *[]){"FAULTFLOOR_ENGINE=gem5", NULL});
        ff_fail("init: starting the workload");
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        ff_fail("init: waiting for the workload");

    tcdrain(STDOUT_FILENO);
    if (WIFSIGNALED(status))
        M5_CALL(M5_FAIL, 0, SHELL_SIGNAL_BASE + WTERMSIG(status), 0);
    else if (WEXITSTATUS(status))
        M5_CALL(M5_FAIL, 0, WEXITSTATUS(status), 0);
    else
        M5_CALL(M5_EXIT, 0, 0, 0);
    for (;;)
        pause();
}

/* The guest's only service: wait at the boot checkpoint, then fetch one job and run it.
 *
 * A job is a cpio archive in the "newc" format. Its file /job has the command's arguments, each
 * ending in a null character. */
#include <fcntl.h>
#include <linux/random.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "fault_around.h"

#define MAX_ARGUMENTS 1024
#define SHELL_SIGNAL_BASE 128
#define HEADER_BYTES 110
#define SETTLE_MICROSECONDS 100000
#define WORKING_FOLDER "/work"

enum field
{
    MODE = 1,
    MODIFIED = 5,
    SIZE = 6,
    NAME_SIZE = 11
};

static char chunk[1 << 16], name[4096];
static size_t position;

/* Reads the next `size` bytes of the job. */
static void
take(char *into, size_t size)
{
    /* gem5 writes past the pipeline, so no access may be under way around it. */
    __asm__ volatile("mfence" ::: "memory");
    size_t got = size ? FF_ASK(FF_READ_JOB, into, size, position) : 0;
    __asm__ volatile("lfence" ::: "memory");
    if (got != size) {
        errno = EIO;
        ff_fail("init: reading the job");
    }
    position += size;
}

static size_t
field(const char *header, enum field which)
{
    char digits[9] = {0};
    return strtoul(memcpy(digits, header + 6 + 8 * which, 8), NULL, 16);
}

static void
write_file(mode_t mode, size_t size, time_t modified)
{
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, mode & 0777);
    for (size_t part; (part = size < sizeof chunk ? size : sizeof chunk); size -= part) {
        take(chunk, part);
        if (write(file, chunk, part) != (ssize_t)part)
            ff_fail(name);
    }
    if (futimens(file, (struct timespec[]){{modified, 0}, {modified, 0}}) || close(file))
        ff_fail(name);
}

static void
unpack_job(void)
{
    /* The simulator can only write to pages that are mapped. */
    memset(chunk, 0, sizeof chunk);
    memset(name, 0, sizeof name);
    for (char header[HEADER_BYTES] = {1};; position += -position % 4) {
        take(header, sizeof header);
        take(name, field(header, NAME_SIZE));
        position += -position % 4;
        size_t mode = field(header, MODE), size = field(header, SIZE);
        if (S_ISREG(mode)) {
            write_file(mode, size, field(header, MODIFIED));
        } else if (S_ISLNK(mode)) {
            take(chunk, size);
            chunk[size] = 0;
            if (symlink(chunk, name))
                ff_fail(name);
        } else if (!S_ISDIR(mode)) {
            return;
        } else if (mkdir(name, 0755) && errno != EEXIST) {
            ff_fail(name);
        }
    }
}

static void
run_job(void)
{
    static char *argv[MAX_ARGUMENTS + 1];
    ssize_t size = read(open("/job", O_RDONLY | O_CLOEXEC), chunk, sizeof chunk);
    for (ssize_t at = 0, i = 0; at < size && i < MAX_ARGUMENTS; at += strlen(chunk + at) + 1)
        argv[i++] = chunk + at;
    char *variables[4] = {ff_engine == FF_QEMU ? "FAULTFLOOR_ENGINE=qemu"
                                               : "FAULTFLOOR_ENGINE=gem5"};
    char **next = variables + 1;
    if (getenv("FAULTFLOOR_AROUND"))
        *next++ = "FAULTFLOOR_AROUND=1";
    if (getenv("FAULTFLOOR_LARGE_PAGES"))
        *next++ = "FAULTFLOOR_LARGE_PAGES=1";
    execve(argv[0], argv, variables);
    ff_fail("init: starting the workload");
}

/* Tells what the kernel has really turned on, which the host compares with the design. */
static void
set_up_software(void)
{
    if (getenv("FAULTFLOOR_AROUND"))
        ff_report("kernel.fault_around_pages",
                  ff_write_fault_around(atoi(getenv("FAULTFLOOR_AROUND"))));
    struct ff_counters kernel = {0};
    ff_counters_file = open("/proc/" FF_COUNTERS_NAME, O_RDONLY | O_CLOEXEC);
    ff_read_counters(&kernel);
    if (kernel.prefault_pages)
        ff_report("kernel.prefault_pages", kernel.prefault_pages);
    if (kernel.large_page_kib)
        ff_report("kernel.large_page_kib", kernel.large_page_kib);
    fflush(stdout);
}

static void
give_up(int number)
{
    (void)number;
    ff_ask_qemu(FF_DEADLINE, 0, 0, 0);
}

int
main(void)
{
    /* A user's own kernel may lack either, and only some workloads need them. */
    mount("proc", "/proc", "proc", 0, NULL);
    mount("dev", "/dev", "devtmpfs", 0, NULL);
    mkdir(WORKING_FOLDER, 0755);
    if (chdir(WORKING_FOLDER))
        ff_fail("init: " WORKING_FOLDER);
    /* Otherwise a program that asks for random bytes would wait while Linux gathers some. */
    struct
    {
        int bits, bytes;
        char seed[32];
    } entropy = {256, 32, {0}};
    int random = open("/dev/random", O_WRONLY | O_CLOEXEC);
    ioctl(random, RNDADDENTROPY, &entropy);
    set_up_software();
    /* Let the work that booting has deferred run now. */
    usleep(SETTLE_MICROSECONDS);
    ff_find_engine();
    if (ff_engine == FF_GEM5) {
        M5_CALL(FF_CHECKPOINT, 0, 0, 0);
    } else {
        /* The plug-in cannot see QEMU's clock. */
        signal(SIGALRM, give_up);
        alarm(atoi(getenv("FAULTFLOOR_SECONDS")));
    }

    unpack_job();
    /* After a fork, this process would have faults of its own during the workload. */
    pid_t child = vfork();
    if (child == 0)
        run_job();
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        ff_fail("init: waiting for the workload");

    tcdrain(STDOUT_FILENO);
    if (WIFSIGNALED(status))
        (void)FF_ASK(FF_FAIL, 0, SHELL_SIGNAL_BASE + WTERMSIG(status), 0);
    else if (WEXITSTATUS(status))
        (void)FF_ASK(FF_FAIL, 0, WEXITSTATUS(status), 0);
    else
        (void)FF_ASK(FF_EXIT, 0, 0, 0);
    for (;;)
        pause();
}

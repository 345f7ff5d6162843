/* The guest's only service: wait at the boot checkpoint, then fetch one job and run it. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "fault_around.h"
#include "init.h"

#define SETTLE_MICROSECONDS 100000

static volatile sig_atomic_t is_late;

/* Tells what the kernel has really turned on, which the host compares with the design. */
static void
set_up_software(void)
{
    const char *around = getenv("FAULTFLOOR_AROUND");
    if (around)
        ff_report_as(FF_BY_US, "kernel.fault_around_pages", ff_write_fault_around(atoi(around)));
    struct ff_counters kernel = {0};
    ff_counters_file = open("/proc/" FF_COUNTERS_NAME, O_RDONLY | O_CLOEXEC);
    ff_read_counters(&kernel);
    if (kernel.prefault_pages)
        ff_report_as(FF_BY_US, "kernel.prefault_pages", kernel.prefault_pages);
    if (kernel.large_page_kib)
        ff_report_as(FF_BY_US, "kernel.large_page_kib", kernel.large_page_kib);
}

/* A Linux of 2014 counts only timer ticks until it has measured its TSC, which takes a second. */
static void
await_fine_clock(void)
{
    for (int tries = 0; tries < 20 && ff_nanoseconds() == ff_nanoseconds(); tries++)
        usleep(SETTLE_MICROSECONDS);
}

static void
give_up(int number)
{
    (void)number;
    is_late = 1;
}

/* The signal repeats, in case the first comes just before the wait that it should interrupt. */
static void
set_deadline(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    const struct itimerval times = {{0, SETTLE_MICROSECONDS}, {FF_ASK(FF_SECONDS, 0, 0, 0), 0}};
    setitimer(ITIMER_REAL, &times, NULL);
}

int
main(void)
{
    ff_find_engine();
    if (mkdir(WORKING_FOLDER, 0755) || chdir(WORKING_FOLDER) || mkdir(FF_FOLDER, 0755))
        ff_fail("init: making folders");
    const char *files[] = {
        ff_engine == FF_QEMU ? FF_ON_QEMU : FF_ON_GEM5, FF_REPORTS, INPUT, OUTPUT, ERRORS, NULL};
    for (const char **path = files; *path; path++)
        create(*path);
    set_up_system();
    set_up_software();
    /* Let the work that booting has deferred run now. */
    usleep(SETTLE_MICROSECONDS);
    await_fine_clock();
    skip_boot_messages();
    if (ff_engine == FF_GEM5)
        M5_CALL(FF_CHECKPOINT, 0, 0, 0);

    set_deadline();
    unpack_job();
    start_storage();
    /* After a fork, this process would have faults of its own during the workload. */
    pid_t child = vfork();
    if (child == 0)
        run_job();
    int status = 0;
    if (child < 0)
        ff_fail("init: starting the workload");
    while (!is_late && waitpid(child, &status, 0) != child)
        ;
    end(status, is_late);
}

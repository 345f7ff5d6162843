/* `switcher NAME=NUMBER... PROGRAM [ARGUMENT]...` sets the switchable kernel's switches, runs a
 * workload, and reports what the kernel really had on. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "kernel_switches.h"
#include "launch.h"

#define GROUPS "/cgroup"

static const char *
read_text(const char *path)
{
    static char text[FF_PAGE];
    ssize_t size = read(open(path, O_RDONLY | O_CLOEXEC), text, sizeof text - 1);
    text[size > 0 ? size : 0] = 0;
    return text;
}

static void
write_text(const char *path, const char *text)
{
    if (write(open(path, O_WRONLY | O_CLOEXEC), text, strlen(text)) < 0)
        ff_fail(path);
}

/* The root group skips most of the accounting, and no service manager leaves a program there. */
static void
join_a_group(void)
{
    if (mkdir(GROUPS, 0755) || mount("cgroup", GROUPS, "cgroup2", 0, NULL))
        ff_fail(GROUPS);
    if (!strstr(read_text(GROUPS "/cgroup.controllers"), "memory"))
        return;
    write_text(GROUPS "/cgroup.subtree_control", "+memory");
    mkdir(GROUPS "/job", 0755);
    write_text(GROUPS "/job/cgroup.procs", "0");
}

static void
report(const struct ff_switches *kernel)
{
#define SETTING(name) ff_report("kernel." #name, kernel->name)
#define FIGURE(name) ff_report(#name, kernel->name)
    SETTING(clearing);
    SETTING(idle_pages);
    SETTING(uncached_idle);
    SETTING(page_entries);
    SETTING(pti);
    SETTING(verw);
    SETTING(return_thunks);
    const uint64_t charged = strtoull(read_text(GROUPS "/job/memory.peak"), NULL, 10);
    ff_report("kernel.memcg", charged > 0);
    ff_report("memcg_peak_bytes", charged);
    FIGURE(pcid);
    FIGURE(idle_cleared_pages);
    FIGURE(idle_used_pages);
    FIGURE(page_entries_made);
    FIGURE(page_entries_live);
    FIGURE(page_entries_lost);
    FIGURE(page_entry_bytes);
    FIGURE(mapping_bytes);
}

int
main(int argc, char **argv)
{
    (void)argc;
    struct ff_switches kernel = {.clearing = ff_parameter(argv, "clearing"),
                                 .idle_pages = ff_parameter(argv, "idle_pages"),
                                 .uncached_idle = ff_parameter(argv, "uncached_idle"),
                                 .page_entries = ff_parameter(argv, "page_entries")};
    char **command = argv + 1;
    while (**command != '/')
        command++;
    join_a_group();
    int file = open("/proc/" FF_SWITCHES_NAME, O_RDWR | O_CLOEXEC), status;
    if (write(file, &kernel, sizeof kernel) != sizeof kernel)
        ff_fail("/proc/" FF_SWITCHES_NAME);

    /* After a fork, this process would have faults of its own during the workload. */
    if (vfork() == 0) {
        execv(*command, command);
        perror(*command);
        _exit(1);
    }
    if (wait(&status) < 0 || read(file, &kernel, sizeof kernel) != sizeof kernel)
        ff_fail("switcher");
    report(&kernel);
    return WIFSIGNALED(status) ? FF_SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

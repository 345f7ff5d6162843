/* Runs make in the built Linux tree that workloads/kbuild packs. */
#ifndef FAULTFLOOR_KBUILD_H
#define FAULTFLOOR_KBUILD_H

#include <ftw.h>

#include "launch.h"

#define FF_DIRECTORY "lib/math"
#define FF_MODIFIED 1300000000
#define FF_MAX_VARIABLES 256
#define FF_MAKE "/usr/bin/make"
/* As the top Makefile calls it. */
#define FF_MAKE_DIRECTORY                                                                          \
    FF_MAKE, "-rR", "-f", "scripts/Makefile.build", "obj=" FF_DIRECTORY, "need-builtin=1"

static unsigned ff_compiled;

static inline int
ff_count_if_compiled(const char *path, const struct stat *status, int kind)
{
    const char *suffix = strrchr(path, '.');
    ff_compiled += kind == FTW_F && !strcmp(suffix, ".o") && status->st_mtime != FF_MODIFIED;
    return 0;
}

/* What the top Makefile exports, or only what it was itself given. */
static inline char **
ff_make_variables(int exported)
{
    static char *variables[FF_MAX_VARIABLES + 1];
    FILE *file = fopen(".environment", "r");
    if (!file)
        ff_fail(".environment");
    char **next = variables;
    for (size_t size = 0; getdelim(next, &size, 0, file) > 0; size = 0) {
        if (exported || !strncmp(*next, "PATH=", 5) || !strncmp(*next, "KBUILD_BUILD_", 13))
            next++;
        if (next == variables + FF_MAX_VARIABLES)
            ff_fail("too many variables");
        *next = NULL;
    }
    *next = NULL;
    fclose(file);
    return variables;
}

/* Fails unless make compiled just `objects` files: a missing tool can change its mind silently. */
static inline int
ff_make(char **command, int one_directory, unsigned objects)
{
    int status = ff_launch(command, ff_make_variables(one_directory));
    if (ftw(one_directory ? "./" FF_DIRECTORY : ".", ff_count_if_compiled, 16))
        ff_fail("ftw");
    ff_report("compiled", ff_compiled);
    if (status || ff_compiled == objects)
        return status;
    fprintf(stderr, "make compiled %u files, and should have compiled %u\n", ff_compiled, objects);
    return 1;
}

#endif

#ifndef FAULTFLOOR_INIT_H
#define FAULTFLOOR_INIT_H

#include <stdbool.h>

#include "faultfloor.h"

#define WORKING_FOLDER "/work"
/* A job that has this file has it before any of the working folder. */
#define DEVICE_BLOCKS FF_FOLDER "device-blocks"
#define INPUT FF_FOLDER "stdin"
#define OUTPUT FF_FOLDER "stdout"
#define ERRORS FF_FOLDER "stderr"

/* job.c */
void unpack_job(void);
_Noreturn void run_job(void);

/* system.c */
void create(const char *path);
const char *read_text(const char *path);
void set_up_system(void);
bool write_text(const char *path, const char *text);

/* storage.c */
void mount_device(void);
void start_storage(void);

/* ending.c */
void skip_boot_messages(void);
_Noreturn void end(int wait_status, bool is_late);

#endif

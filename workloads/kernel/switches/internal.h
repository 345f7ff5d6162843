#ifndef FAULTFLOOR_SWITCHES_INTERNAL_H
#define FAULTFLOOR_SWITCHES_INTERNAL_H

#include "hooks.h"
#include "kernel_switches.h"

/* As they were written. */
extern struct ff_switches ff_wanted;
DECLARE_PER_CPU(struct ff_switches, ff_counts);

extern const size_t ff_entry_bytes;
int ff_start_entries(void);

#endif

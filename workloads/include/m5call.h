/* Requests to gem5: the opcode 0F 04 and a function number, with arguments as for a call. */
#ifndef FAULTFLOOR_M5CALL_H
#define FAULTFLOOR_M5CALL_H

#include <stdint.h>

enum
{
    M5_EXIT = 0x21,
    M5_FAIL = 0x22,
    M5_CHECKPOINT = 0x43,
    M5_READ_FILE = 0x50,
    M5_WORK_BEGIN = 0x5a,
    M5_WORK_END = 0x5b,
};

#define M5_CALL(function, first, second, third)                                                    \
    ({                                                                                             \
        uint64_t m5_result;                                                                        \
        __asm__ volatile(".byte 0x0f, 0x04; .word %c1"                                             \
                         : "=a"(m5_result)                                                         \
                         : "i"(function), "D"((uint64_t)(first)), "S"((uint64_t)(second)),         \
                           "d"((uint64_t)(third))                                                  \
                         : "memory");                                                              \
        m5_result;                                                                                 \
    })

#endif

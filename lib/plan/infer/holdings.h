/* What a unit holds while the copies are inferred. contents.h has an example. */
#ifndef SPLI_PLAN_INFER_HOLDINGS_H
#define SPLI_PLAN_INFER_HOLDINGS_H

#include "plan/infer/units.h"

/* What becomes of a unit. Only with the first are the bytes of explicit buffers and scratch not followed. */
typedef enum { SPLI_AS_DECLARED, SPLI_RESIDES, SPLI_SPILLS } spli_fate;

/* A piece. */
typedef struct {
    spli_cuboid cuboid;
    uint32_t owed_by; /* the task that wrote it, or SPLI_NONE if the host has it too, or another unit owes it */
    uint16_t turns;   /* see peers.h; 0 unless it has crossed a peer link */
    bool on_gpu;
} spli_holding;

typedef struct {
    SPLI_ARRAY(spli_holding) pieces;
    int64_t copied_bytes[SPLI_DIRECTIONS];
    bool is_inexact;
} spli_unit_contents;

#endif

/* What the driver says of a GPU. */
#ifndef SPLI_MACHINE_DEVICE_H
#define SPLI_MACHINE_DEVICE_H

#include <stdint.h>

#include "machine/pcie.h"

/* A number that is 0 is unknown, save for copy_engines, minor and the flags. */
typedef struct {
    char name[128];
    int64_t memory_bytes;
    int sms, threads_per_sm, blocks_per_sm, shared_bytes_per_sm, shared_bytes_per_block;
    int copy_engines, max_pitch, memory_clock_khz, memory_bus_bits;
    int major, minor, clock_khz; /* the compute capability, and the SMs' clock */
    int concurrent_managed, pageable_access, has_clusters, cooperates, is_integrated, has_host_atomics; /* flags */
    spli_pcie pcie;
} spli_device;

#endif

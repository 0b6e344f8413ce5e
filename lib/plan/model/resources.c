#include "plan/model/resources.h"

#include <math.h>
#include <string.h>

static uint8_t add_resource(spli_hardware *hardware, spli_resource_kind kind, uint32_t gpu, int64_t capacity,
                            int64_t streams)
{
    spli_resources *table = &hardware->resources;
    table->at[table->count] = (spli_resource){.capacity = (uint32_t)capacity,
                                              .first_stream = hardware->first_queue_stream,
                                              .streams = (uint16_t)streams,
                                              .kind = (uint8_t)kind,
                                              .gpu = (uint8_t)gpu};
    hardware->first_queue_stream = (uint16_t)(hardware->first_queue_stream + streams);
    return (uint8_t)table->count++;
}

static void add_gpu(const spl_machine *machine, uint32_t gpu, bool has_peers, uint32_t slots, uint32_t streams,
                    spli_hardware *hardware)
{
    const uint8_t upload = add_resource(hardware, SPLI_UPLOAD, gpu, 1, 1);
    uint8_t download = upload, peer = upload;
    if (machine->copy_engines > 1) {
        download = add_resource(hardware, SPLI_DOWNLOAD, gpu, 1, 1);
        hardware->resources.at[upload].opposite = download;
        hardware->resources.at[download].opposite = upload;
        if (has_peers)
            peer = add_resource(hardware, SPLI_PEER_LINK, gpu, 1, 1);
    }
    /* The first stream is kept for wide kernels. Where there are none, the narrow ones get all the others. */
    const uint8_t sms = add_resource(hardware, SPLI_SMS, gpu, slots, 1 + (int64_t)streams);

    uint8_t *resource_for = hardware->resource_for[gpu];
    resource_for[SPLI_STEP_H2D] = upload;
    resource_for[SPLI_STEP_D2H] = download;
    resource_for[SPLI_STEP_PEER] = peer;
    resource_for[SPLI_STEP_D2D] = resource_for[SPLI_STEP_FILL] = sms;
    resource_for[SPLI_STEP_KERNEL] = resource_for[SPLI_STEP_CALL] = sms;
}

static bool host_holds_back(const spl_machine *machine, uint32_t gpus)
{
    return gpus > 1 && machine->host_gb_per_s > 0 &&
           machine->host_gb_per_s < gpus * fmax(machine->h2d.gb_per_s, machine->d2h.gb_per_s);
}

void spli_describe_hardware(const spl_machine *machine, uint32_t gpus, uint32_t slots, uint32_t streams,
                            spli_hardware *hardware)
{
    spli_list_memories(gpus, &hardware->memories);
    memset(hardware->resource_for, SPLI_NO_RESOURCE, sizeof hardware->resource_for);
    memset(hardware->host_links, SPLI_NO_RESOURCE, sizeof hardware->host_links);
    hardware->resources.count = hardware->first_queue_stream = 0;
    (void)add_resource(hardware, SPLI_IDLE, 0, 1, 0);
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        add_gpu(machine, gpu, gpus > 1 && machine->peer.gb_per_s > 0, slots, streams, hardware);

    const int64_t hosts = spli_min(machine->host_threads, SPLI_MAX_HOST_THREADS);
    const int64_t stagers = spli_min(machine->staging_threads, SPLI_MAX_STAGING_THREADS);
    const uint8_t host = add_resource(hardware, SPLI_HOST_THREADS, 0, hosts, hosts);
    const uint8_t staging = add_resource(hardware, SPLI_STAGERS, 0, stagers, SPLI_DIRECTIONS * stagers);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        hardware->resource_for[gpu][SPLI_STEP_HOST] = host;
        hardware->resource_for[gpu][SPLI_STEP_STAGE] = staging;
    }
    hardware->issuer = add_resource(hardware, SPLI_ISSUER, 0, 1, 0);
    if (host_holds_back(machine, gpus)) {
        hardware->host_links[SPLI_UP] = add_resource(hardware, SPLI_HOST_UPLINK, 0, 1, 0);
        hardware->host_links[SPLI_DOWN] = add_resource(hardware, SPLI_HOST_DOWNLINK, 0, 1, 0);
    }
}

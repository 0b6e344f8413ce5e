#include "cuda/residency/growth.h"

#include "plan/model/problem.h"

static bool is_range(const spli_box *box)
{
    return box->rows == 1 && box->planes == 1;
}

bool spli_has_outgrown(const spli_datum *datum, const spli_entry *entry)
{
    const spli_part *part = &entry->part;
    for (size_t p = spli_first_replica_from(datum, part->host.offset);
         p < datum->replicas.count && datum->replicas.at[p]->part.host.offset == part->host.offset; p++) {
        const spli_replica *replica = datum->replicas.at[p];
        if (!replica->is_stale && replica->gpu == entry->gpu && is_range(&part->host) &&
            spli_box_end(&replica->part.host) < spli_box_end(&part->host))
            return true;
    }
    return false;
}

/* The host must have those bytes, and the launch must leave them alone. */
static bool may_add(const spli_needs *needs, const spli_kept_buffer *kept, const spli_box *added)
{
    const spli_datum *datum = kept->datum;
    for (size_t p = spli_first_replica_from(datum, spli_box_end(added)); p-- > 0;)
        if (datum->replicas.at[p]->dirty.count && spli_spans_meet(&datum->replicas.at[p]->part.host, added))
            return false;
    return !spli_needs_reach(needs, kept->buffer, SPLI_USED, added);
}

spli_part spli_grown_part(const spli_needs *needs, const spli_kept_buffer *kept, spli_part part, int64_t *spare_bytes)
{
    spli_box added = part.host;
    added.offset += part.host.bytes;
    added.bytes = spli_max(0, spli_min(added.bytes, spli_min(*spare_bytes, kept->datum->bytes - added.offset)));
    while (added.bytes && !may_add(needs, kept, &added))
        added.bytes /= 2;
    part.device.bytes = part.host.bytes += added.bytes;
    *spare_bytes -= added.bytes;
    return part;
}

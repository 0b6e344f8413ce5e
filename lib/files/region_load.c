#include "files/region_load.h"

#include "base/error.h"
#include "files/names.h"

enum { MOST_COMPARED_NAMES = 1 << 16 };

static spl_status find_buffer(const char *name, const spli_program *program, const json_t *buffers, uint32_t *buffer)
{
    const json_t *index = json_object_get(buffers, name);
    *buffer = (uint32_t)json_integer_value(index);
    if (index)
        return SPL_OK;
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t b = 0; b < program->buffers.count && b < MOST_COMPARED_NAMES; b++) {
        const char *other = program->text.at + program->buffers.at[b].name;
        const size_t distance = spli_typing_distance(name, other);
        if (distance < least) {
            least = distance;
            nearest = other;
        }
    }
    if (nearest)
        return spli_fail(SPL_INVALID, "there is no buffer '%.100s'; did you mean '%s'?", name, nearest);
    return spli_fail(SPL_INVALID, "there is no buffer '%.100s'; add it to \"buffers\"", name);
}

static spli_box read_box(spli_fields *fields, int64_t buffer_bytes)
{
    spli_box box = {.offset = spli_whole(fields, "offset", 0, SPLI_MAX_BYTES, 0)};
    box.bytes = spli_whole(fields, "bytes", 0, SPLI_MAX_BYTES, spli_max(0, buffer_bytes - box.offset));
    box.rows = spli_whole(fields, "rows", 0, SPLI_MAX_BYTES, 1);
    box.pitch = spli_whole(fields, "pitch", 0, SPLI_MAX_BYTES, 0);
    box.planes = spli_whole(fields, "planes", 0, SPLI_MAX_BYTES, 1);
    box.plane_pitch = spli_whole(fields, "plane_pitch", 0, SPLI_MAX_BYTES, 0);
    if (box.rows > 1)
        spli_require(fields, "pitch");
    if (box.planes > 1)
        spli_require(fields, "plane_pitch");
    return box;
}

static void read_share(spli_fields *fields, spli_use *use)
{
    use->each = spli_whole(fields, "each", 1, INT64_MAX, 0);
    use->axis = (uint8_t)spli_choice(fields, "axis", spli_axis_names, SPLI_AXIS_BYTES);
    const json_t *halo = spli_list(fields, "halo");
    if (halo && json_array_size(halo) != 2)
        spli_fields_fail(fields, SPL_INVALID, "halo", "expected two numbers of items: [before, after]");
    for (size_t side = 0; halo && side < 2; side++)
        use->halo[side] = spli_whole_value(fields, "halo", json_array_get(halo, side), 0, INT64_MAX);
    if (halo || spli_field(fields, "axis"))
        spli_require(fields, "each");
}

spl_status spli_load_region(const json_t *value, const spli_program *program, const json_t *buffers, spli_use *use,
                            int64_t *position)
{
    static const char *const keys[] = {"buffer", "offset", "bytes", "rows",   "pitch",  "planes",   "plane_pitch",
                                       "each",   "axis",   "halo",  "packed", "depend", "position", NULL};
    *use = (spli_use){0};
    *position = -1;
    spli_fields fields = {0};
    const char *name = json_string_value(value);
    if (!name && !json_is_object(value))
        return spli_fail(SPL_INVALID, "a region is a buffer's name in quotes, or an object with the key 'buffer'");
    if (!name) {
        fields = spli_fields_of(value, keys);
        spli_require(&fields, "buffer");
        name = spli_text(&fields, "buffer", SPLI_MAX_NAME_BYTES);
    }
    if (fields.status == SPL_OK)
        fields.status = find_buffer(name, program, buffers, &use->buffer);
    if (fields.status != SPL_OK)
        return fields.status;
    use->box = read_box(&fields, program->buffers.at[use->buffer].bytes);
    read_share(&fields, use);
    use->packed = spli_flag(&fields, "packed");
    use->depend = spli_flag(&fields, "depend");
    *position = spli_whole(&fields, "position", 0, SPLI_MAX_REGIONS - 1, -1);
    return fields.status;
}

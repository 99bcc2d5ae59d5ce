/* Loads a set's attachment, and indexes its shapes by the pitch classes that they sound. */
#include "core/voicing/set.h"

#include "core/base/memory.h"
#include "core/voicing/jazz.h"

static void set_destroy(void *object) {
    voicing_set *set = object;
    memory_free(set->shapes);
    memory_free(set->awkwardness);
    memory_free(set->entries);
    memory_free(set);
}

static size_t set_host_bytes(const void *object) {
    const voicing_set *set = object;
    return sizeof *set + set->count * (sizeof(shape) + sizeof(awkwardness) + sizeof(set_entry));
}

static status read_shapes(task *t, const char *frets, voicing_set *set) {
    size_t strings = set->board.strings;
    for (size_t id = 0; id < set->count; id++) {
        shape *s = &set->shapes[id];
        memcpy(s->frets, frets + id * strings, strings);
        bool sounds = false;
        bool in_range = true;
        for (size_t string = 0; string < strings; string++) {
            sounds |= s->frets[string] != MUTED;
            in_range &= s->frets[string] >= MUTED && s->frets[string] <= MAX_FRET;
        }
        in_range &= !set->board.has_short_string || s->frets[0] <= OPEN;
        if (!sounds || !in_range) {
            return fail(t, STATUS_DAMAGED, "shape %zu of the voicing set is not playable", id);
        }
    }
    return STATUS_OK;
}

static awkwardness judge(const voicing_set *set, const shape *s, const grip *g, pitch_set pitches) {
    return (awkwardness){(uint8_t)shape_difficulty(&set->board, s, g), set->book.oddness[pitches]};
}

awkwardness awkwardness_of(const voicing_set *set, const shape *s) {
    grip g = shape_grip(&set->board, s);
    return judge(set, s, &g, shape_sound(&set->board, s).pitches);
}

set_entry set_entry_of(const fretboard *board, const shape *s, const grip *g, const sound *heard) {
    return (set_entry){.open_cost = (uint16_t)shape_cost(board, s, g, heard),
                       .jazz_cost = (uint16_t)jazz_shape_cost(board, s, g, heard),
                       .notes = {heard->doubled, heard->bass % OCTAVE, heard->top % OCTAVE}};
}

/* A counting sort, filled from the back so that each start is left at the front of its run. */
static void index_shapes(voicing_set *set) {
    for (size_t id = 0; id < set->count; id++) {
        set->starts[shape_sound(&set->board, &set->shapes[id]).pitches]++;
    }
    for (size_t pitches = 1; pitches <= PITCH_SETS; pitches++) {
        set->starts[pitches] += set->starts[pitches - 1];
    }
    for (size_t id = set->count; id-- > 0;) {
        const shape *s = &set->shapes[id];
        grip g = shape_grip(&set->board, s);
        sound heard = shape_sound(&set->board, s);
        set->awkwardness[id] = judge(set, s, &g, heard.pitches);
        set_entry *entry = &set->entries[--set->starts[heard.pitches]];
        *entry = set_entry_of(&set->board, s, &g, &heard);
        entry->id = (uint32_t)id;
    }
}

static status fill_set(task *t, const char *frets, voicing_set *set) {
    set->shapes = memory_allocate_zeroed(set->count, sizeof *set->shapes);
    set->awkwardness = memory_allocate(set->count, sizeof *set->awkwardness);
    set->entries = memory_allocate(set->count, sizeof *set->entries);
    if (!set->shapes || !set->awkwardness || !set->entries) {
        return fail_memory(t);
    }
    TRY(read_shapes(t, frets, set));
    TRY(chord_book_fill(t, &set->board, &set->book));
    index_shapes(set);
    embedding_tables_fill(&set->tables);
    return STATUS_OK;
}

static status set_load(task *t, const vector_spec *spec, span bytes, void **out) {
    int version = bytes.size > 0 ? (uint8_t)bytes.data[0] : 0;
    if (version < 1 || version > SET_FORMAT_VERSION) {
        return fail(t, STATUS_DAMAGED, "expected a voicing set of format 1 to %d, got %d",
                    SET_FORMAT_VERSION, version);
    }
    set_header header = {0};
    size_t header_size =
        version == 1 ? offsetof(set_header, board.has_short_string) : sizeof header;
    memcpy(&header, bytes.data, min_size(bytes.size, header_size));
    if (bytes.size < header_size || !fretboard_is_valid(&header.board) ||
        (bytes.size - header_size) % header.board.strings != 0 ||
        spec->distance != DISTANCE_COSINE || spec->size != embedding_size(&header.board)) {
        return fail(t, STATUS_DAMAGED, "the voicing set's settings do not fit its collection");
    }
    voicing_set *set = memory_allocate_zeroed(1, sizeof *set);
    if (!set) {
        return fail_memory(t);
    }
    set->board = header.board;
    set->count = (bytes.size - header_size) / header.board.strings;
    status filled = fill_set(t, bytes.data + header_size, set);
    if (filled != STATUS_OK) {
        set_destroy(set);
        return filled;
    }
    *out = set;
    return STATUS_OK;
}

const attachment_type voicing_set_attachment = {
    .load = set_load, .destroy = set_destroy, .host_bytes = set_host_bytes};

status voicing_set_open(task *t, catalog *cat, const char *name, set_view *out) {
    collection *c = NULL;
    TRY(catalog_find(t, cat, name, &c));
    TRY(collection_snapshot(t, c, &out->snapshot));
    bool has_vectors = snapshot_field_count(out->snapshot) > 0;
    out->field = has_vectors ? snapshot_field_at(out->snapshot, 0) : NULL;
    out->set = out->field ? out->field->attachments[ATTACHMENT_VOICINGS] : NULL;
    return out->set ? STATUS_OK
                    : fail(t, STATUS_NOT_FOUND,
                           "the collection \"%s\" is not a voicing set: PUT /voicings/{name} makes "
                           "one",
                           name);
}

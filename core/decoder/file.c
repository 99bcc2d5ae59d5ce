/* The parts form one stream of 8-byte little-endian words, cut into checksummed pieces. A part is
 * its number of electrodes, its own arrays, then each electrode's. An array is its rows, its
 * columns and its doubles. The table `extent` says where the stream ends, so that a lost tail is
 * noticed. */
#include "core/decoder/file.h"

#include <math.h>

#include "core/base/buffer.h"

enum { PIECE_BYTES = 4 << 20, WORD_BYTES = 8, LEAST_ARRAY_BYTES = 2 * WORD_BYTES };

static const char SCHEMA[] =
    "CREATE TABLE pieces(id INTEGER PRIMARY KEY, bytes BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE extent(pieces INTEGER NOT NULL, parts INTEGER NOT NULL);"
    "INSERT INTO extent VALUES(0, 0);";

typedef struct {
    uint64_t pieces, parts;
} extent;

status decoder_file_draft(task *t, const char *folder, database **out) {
    return database_draft(t, folder, STORED_DECODER, DECODER_FORMAT, SCHEMA, out);
}

static status take_extent(task *t, void *context, const sql_value *columns) {
    (void)t;
    *(extent *)context = (extent){(uint64_t)columns[0].integer, (uint64_t)columns[1].integer};
    return STATUS_OK;
}

static status read_extent(task *t, database *db, extent *out) {
    *out = (extent){0};
    return database_query(t, db, PLAIN_SQL("SELECT pieces, parts FROM extent"), take_extent, out);
}

static void put_word(buffer *out, uint64_t word) {
    buffer_append(out, &word, sizeof word);
}

static void put_arrays(buffer *out, const matrix *arrays, size_t count) {
    for (const matrix *m = arrays; m < arrays + count; m++) {
        put_word(out, m->rows);
        put_word(out, m->columns);
        if (m->rows * m->columns > 0) {
            buffer_append(out, m->data, m->rows * m->columns * WORD_BYTES);
        }
    }
}

static status write_pieces(task *t, database *db, void *context) {
    const buffer *stream = context;
    extent end;
    TRY(read_extent(t, db, &end));
    for (size_t at = 0; at < stream->size; at += PIECE_BYTES, end.pieces++) {
        span piece = {stream->data + at, min_size(PIECE_BYTES, stream->size - at)};
        TRY(database_execute(t, db,
                             SQL("INSERT INTO pieces VALUES(?, ?, ?)", sql_integer(end.pieces),
                                 sql_bytes(piece.data, piece.size),
                                 sql_integer(stored_checksum(piece, end.pieces)))));
    }
    return database_execute(t, db,
                            SQL("UPDATE extent SET pieces = ?, parts = ?", sql_integer(end.pieces),
                                sql_integer(end.parts + 1)));
}

status decoder_file_add(task *t, database *db, const recording *part) {
    buffer *stream = NULL;
    TRY(buffer_create(t, &stream));
    put_word(stream, part->electrode_count);
    put_arrays(stream, part->arrays, RECORDING_ARRAYS);
    for (size_t e = 0; e < part->electrode_count; e++) {
        put_arrays(stream, part->electrodes[e].arrays, ELECTRODE_ARRAYS);
    }
    TRY(buffer_status(t, stream));
    return database_transact(t, db, write_pieces, stream);
}

typedef struct {
    buffer *stream;
    uint64_t pieces;
    size_t at;
} reader;

static status take_piece(task *t, void *context, const sql_value *columns) {
    reader *r = context;
    if ((uint64_t)columns[1].integer != stored_checksum(columns[0].bytes, r->pieces)) {
        return fail(t, STATUS_DAMAGED, "piece %zu fails its checksum", (size_t)r->pieces);
    }
    r->pieces++;
    buffer_append(r->stream, columns[0].bytes.data, columns[0].bytes.size);
    return buffer_status(t, r->stream);
}

static status check_room(task *t, const reader *r, size_t count, size_t bytes_each) {
    if (multiply_sizes(count, bytes_each) > r->stream->size - r->at) {
        return fail(t, STATUS_DAMAGED, "the stored recording ends early");
    }
    return STATUS_OK;
}

static status take_word(task *t, reader *r, size_t *out) {
    TRY(check_room(t, r, 1, WORD_BYTES));
    uint64_t word = 0;
    memcpy(&word, r->stream->data + r->at, WORD_BYTES);
    r->at += WORD_BYTES;
    *out = word;
    return STATUS_OK;
}

static status take_arrays(task *t, reader *r, matrix *arrays, size_t count) {
    for (matrix *m = arrays; m < arrays + count; m++) {
        m->kind = NUMBERS_DOUBLE;
        TRY(take_word(t, r, &m->rows));
        TRY(take_word(t, r, &m->columns));
        TRY(check_room(t, r, multiply_sizes(m->rows, m->columns), WORD_BYTES));
        m->data = r->stream->data + r->at;
        r->at += m->rows * m->columns * WORD_BYTES;
    }
    return STATUS_OK;
}

/* A checksum does not vouch for a file from elsewhere. Only positions may have gaps. */
static status check_finite(task *t, const matrix *arrays, size_t count, const matrix *positions) {
    for (const matrix *m = arrays; m < arrays + count; m++) {
        const double *values = m->data;
        for (size_t i = 0; m != positions && i < m->rows * m->columns; i++) {
            if (!isfinite(values[i])) {
                return fail(t, STATUS_DAMAGED, "the stored recording holds %g", values[i]);
            }
        }
    }
    return STATUS_OK;
}

static status take_part(task *t, reader *r, recording *out) {
    TRY(take_word(t, r, &out->electrode_count));
    TRY(take_arrays(t, r, out->arrays, RECORDING_ARRAYS));
    TRY(check_finite(t, out->arrays, RECORDING_ARRAYS, &out->position));
    TRY(check_room(t, r, out->electrode_count, ELECTRODE_ARRAYS * LEAST_ARRAY_BYTES));
    TRY(TASK_NEW(t, out->electrodes, out->electrode_count));
    for (size_t e = 0; e < out->electrode_count; e++) {
        electrode_recording *one = &out->electrodes[e];
        TRY(take_arrays(t, r, one->arrays, ELECTRODE_ARRAYS));
        TRY(check_finite(t, one->arrays, ELECTRODE_ARRAYS, &one->positions));
    }
    return STATUS_OK;
}

status decoder_file_read(task *t, database *db, recording **parts, size_t *count) {
    extent end;
    reader r = {0};
    TRY(read_extent(t, db, &end));
    TRY(buffer_create(t, &r.stream));
    TRY(database_query(t, db, PLAIN_SQL("SELECT bytes, checksum FROM pieces ORDER BY id"),
                       take_piece, &r));
    if (r.pieces != end.pieces || end.parts == 0 || end.parts > end.pieces) {
        return fail(t, STATUS_DAMAGED, "expected %zu parts in %zu pieces, found %zu pieces",
                    (size_t)end.parts, (size_t)end.pieces, (size_t)r.pieces);
    }
    *count = end.parts;
    TRY(TASK_NEW(t, *parts, *count));
    for (size_t i = 0; i < *count; i++) {
        TRY(take_part(t, &r, &(*parts)[i]));
    }
    if (r.at != r.stream->size) {
        return fail(t, STATUS_DAMAGED, "there are bytes after the stored recording");
    }
    return STATUS_OK;
}

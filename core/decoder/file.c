/* The inputs form one stream of 8-byte little-endian words, cut into checksummed pieces. An input
 * is its number of electrodes, its own arrays, then each electrode's. A set of arrays is a word
 * with a bit for each one that is present, then each of those: its rows, its columns and its
 * doubles. Format 1 has no such word, and always the first five. The table `extent` says where the
 * stream ends, so that a lost tail is noticed. In a cluster the table `head` has one row. */
#include "core/decoder/file.h"

#include "core/base/buffer.h"

enum { PIECE_BYTES = 4 << 20, WORD_BYTES = 8, FORMAT_1_ARRAYS = 0x1f };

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

typedef struct {
    database *db; /* without one, the piece takes all */
    buffer *piece;
    extent end;
} writer;

static status flush_piece(task *t, writer *w) {
    TRY(buffer_status(t, w->piece));
    span piece = buffer_span(w->piece);
    uint64_t id = w->end.pieces++;
    w->piece->size = 0;
    return database_execute(t, w->db,
                            SQL("INSERT INTO pieces VALUES(?, ?, ?)", sql_integer(id),
                                sql_bytes(piece.data, piece.size),
                                sql_integer(stored_checksum(piece, id))));
}

static status put_words(task *t, writer *w, const void *words, size_t count) {
    for (size_t at = 0, size = count * WORD_BYTES; at < size;) {
        TRY(w->db && w->piece->size == PIECE_BYTES ? flush_piece(t, w) : STATUS_OK);
        size_t here = min_size(size - at, w->db ? PIECE_BYTES - w->piece->size : SIZE_MAX);
        buffer_append(w->piece, (const char *)words + at, here);
        at += here;
    }
    return STATUS_OK;
}

static bool is_present(const matrix *m) {
    return m->rows > 0 || m->columns > 0;
}

static status put_arrays(task *t, writer *w, const matrix *arrays, size_t count) {
    uint64_t present = 0;
    for (size_t i = 0; i < count; i++) {
        present |= (uint64_t)is_present(&arrays[i]) << i;
    }
    TRY(put_words(t, w, &present, 1));
    for (const matrix *m = arrays; m < arrays + count; m++) {
        if (is_present(m)) {
            TRY(put_words(t, w, (uint64_t[]){m->rows, m->columns}, 2));
            TRY(put_words(t, w, m->data, m->rows * m->columns));
        }
    }
    return STATUS_OK;
}

static size_t count_words(const matrix *arrays, size_t count) {
    size_t words = 1;
    for (const matrix *m = arrays; m < arrays + count; m++) {
        words += is_present(m) ? 2 + m->rows * m->columns : 0;
    }
    return words;
}

size_t decoder_file_bytes(const recording *r) {
    size_t words = 1 + count_words(r->arrays, RECORDING_ARRAYS);
    for (size_t e = 0; e < r->electrode_count; e++) {
        words += count_words(r->electrodes[e].arrays, ELECTRODE_ARRAYS);
    }
    return words * WORD_BYTES;
}

static status put_input(task *t, writer *w, const recording *input) {
    TRY(buffer_create(t, &w->piece));
    TRY(put_words(t, w, &(uint64_t){input->electrode_count}, 1));
    TRY(put_arrays(t, w, input->arrays, RECORDING_ARRAYS));
    for (size_t e = 0; e < input->electrode_count; e++) {
        TRY(put_arrays(t, w, input->electrodes[e].arrays, ELECTRODE_ARRAYS));
    }
    return STATUS_OK;
}

status recording_encode(task *t, const recording *input, span *out) {
    writer w = {0};
    TRY(put_input(t, &w, input));
    *out = buffer_span(w.piece);
    return buffer_status(t, w.piece);
}

static status write_head(task *t, database *db, log_head head) {
    TRY(database_execute(t, db,
                         PLAIN_SQL("CREATE TABLE IF NOT EXISTS head(id INTEGER PRIMARY KEY, bytes "
                                   "BLOB, checksum INTEGER)")));
    span bytes = {(const char *)&head, sizeof head};
    return database_execute(t, db,
                            SQL("INSERT OR REPLACE INTO head VALUES(0, ?, ?)",
                                sql_bytes(bytes.data, bytes.size),
                                sql_integer(stored_checksum(bytes, 0))));
}

typedef struct {
    const recording *input;
    log_head head;
} addition;

static status write_input(task *t, database *db, void *context) {
    const addition *added = context;
    writer w = {.db = db};
    TRY(read_extent(t, db, &w.end));
    TRY(put_input(t, &w, added->input));
    TRY(flush_piece(t, &w));
    TRY(added->head.sequence > 0 ? write_head(t, db, added->head) : STATUS_OK);
    return database_execute(t, db,
                            SQL("UPDATE extent SET pieces = ?, parts = ?",
                                sql_integer(w.end.pieces), sql_integer(w.end.parts + 1)));
}

status decoder_file_add(task *t, database *db, const recording *more, log_head head) {
    return database_transact(t, db, write_input, &(addition){more, head});
}

static status write_only_input(task *t, database *db, void *whole) {
    TRY(database_execute(t, db, PLAIN_SQL("DELETE FROM pieces")));
    TRY(database_execute(t, db, PLAIN_SQL("UPDATE extent SET pieces = 0, parts = 0")));
    return write_input(t, db, &(addition){.input = whole});
}

status decoder_file_replace(task *t, database *db, const recording *whole) {
    return database_transact(t, db, write_only_input, (void *)whole);
}

static status take_head(task *t, void *head, const sql_value *columns) {
    span bytes = columns[0].bytes;
    if (bytes.size != sizeof(log_head) ||
        (uint64_t)columns[1].integer != stored_checksum(bytes, 0)) {
        return fail(t, STATUS_DAMAGED, "its place in the cluster's log fails its checksum");
    }
    memcpy(head, bytes.data, bytes.size);
    return STATUS_OK;
}

status decoder_file_read_head(task *t, database *db, log_head *out) {
    uint64_t tables = 0;
    TRY(database_query(t, db, PLAIN_SQL("SELECT count(*) FROM sqlite_master WHERE name = 'head'"),
                       sql_read_integer, &tables));
    return tables == 0 ? STATUS_OK
                       : database_query(t, db, PLAIN_SQL("SELECT bytes, checksum FROM head"),
                                        take_head, out);
}

typedef struct {
    int format;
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
    size_t present = FORMAT_1_ARRAYS;
    TRY(r->format > 1 ? take_word(t, r, &present) : STATUS_OK);
    if (present >> count != 0) {
        return fail(t, STATUS_DAMAGED, "the stored recording has an unknown array");
    }
    for (matrix *m = arrays; m < arrays + count; m++, present >>= 1) {
        *m = (matrix){.kind = NUMBERS_DOUBLE};
        if (present % 2 == 0) {
            continue;
        }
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

static status take_input(task *t, reader *r, recording *out) {
    TRY(take_word(t, r, &out->electrode_count));
    TRY(take_arrays(t, r, out->arrays, RECORDING_ARRAYS));
    TRY(check_finite(t, out->arrays, RECORDING_ARRAYS, &out->position));
    TRY(check_room(t, r, out->electrode_count, WORD_BYTES));
    TRY(TASK_NEW(t, out->electrodes, out->electrode_count));
    for (size_t e = 0; e < out->electrode_count; e++) {
        electrode_recording *one = &out->electrodes[e];
        TRY(take_arrays(t, r, one->arrays, ELECTRODE_ARRAYS));
        TRY(check_finite(t, one->arrays, ELECTRODE_ARRAYS, &one->positions));
    }
    return STATUS_OK;
}

status recording_decode(task *t, span bytes, recording *out) {
    reader r = {DECODER_FORMAT, .stream = &(buffer){(char *)bytes.data, .size = bytes.size}};
    status result = take_input(t, &r, out);
    return result == STATUS_DAMAGED ? STATUS_INVALID : result;
}

static status replay_input(task *t, reader *r, history *h, size_t *bytes) {
    task_mark mark = task_take_mark(t);
    recording more;
    recording whole;
    TRY(take_input(t, r, &more));
    status checked = recording_check(t, &more, history_kept(h));
    TRY(checked == STATUS_INVALID ? STATUS_DAMAGED : checked);
    TRY(history_extend(t, h, &more, &whole));
    history_commit(h, &whole);
    *bytes += decoder_file_bytes(&more);
    task_rewind(t, mark);
    return STATUS_OK;
}

status decoder_file_read(task *t, database *db, history *out, size_t *bytes) {
    task_mark mark = task_take_mark(t);
    extent end;
    reader r = {.format = database_format(db)};
    TRY(read_extent(t, db, &end));
    TRY(buffer_create(t, &r.stream));
    TRY(database_query(t, db, PLAIN_SQL("SELECT bytes, checksum FROM pieces ORDER BY id"),
                       take_piece, &r));
    if (r.pieces != end.pieces || end.parts == 0 || end.parts > end.pieces) {
        return fail(t, STATUS_DAMAGED, "expected %zu parts in %zu pieces, found %zu pieces",
                    (size_t)end.parts, (size_t)end.pieces, (size_t)r.pieces);
    }
    for (size_t i = 0; i < end.parts; i++) {
        TRY(replay_input(t, &r, out, bytes));
    }
    if (r.at != r.stream->size) {
        return fail(t, STATUS_DAMAGED, "there are bytes after the stored recording");
    }
    task_rewind(t, mark);
    return STATUS_OK;
}

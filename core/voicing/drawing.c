/* Draws a voicing for a terminal, or for a page. */
#include "core/voicing/drawing.h"

#include "core/voicing/fingering.h"

enum { LEAST_ROWS = 4 };

/* A voicing as it is laid out. */
typedef struct {
    const voicing *voicing;
    fingering held;
    int strings;
    bool left_handed;
    int first_fret, rows;
} box;

static box box_of(const voicing *v, bool left_handed) {
    const grip *g = &v->grip;
    box b = {.voicing = v, .strings = v->board->strings, .left_handed = left_handed};
    shape_fingering(v->board, &v->shape, &b.held);
    b.first_fret = g->highest_fret <= LEAST_ROWS ? 1 : g->lowest_fret;
    b.rows = g->highest_fret - b.first_fret + 1;
    b.rows = b.rows > LEAST_ROWS ? b.rows : LEAST_ROWS;
    return b;
}

static int string_at(const box *b, int column) {
    return b->left_handed ? b->strings - 1 - column : column;
}

static int fret_at(const box *b, int column) {
    return b->voicing->shape.frets[string_at(b, column)];
}

static int finger_at(const box *b, int column) {
    return b->held.fingers[string_at(b, column)];
}

static const char *note_at(const box *b, int column) {
    const voicing *v = b->voicing;
    int fret = fret_at(b, column);
    return fret == MUTED
               ? ""
               : voicing_note_name(v, fretboard_note(v->board, string_at(b, column), fret));
}

/* The columns under one finger. It is a barre if `first` is before `last`. */
typedef struct {
    int first, last;
} barre;

static barre barre_of(const box *b, int finger) {
    barre under = {MAX_STRINGS, -1};
    for (int column = 0; column < b->strings; column++) {
        if (finger_at(b, column) == finger) {
            under.first = under.last < 0 ? column : under.first;
            under.last = column;
        }
    }
    return under;
}

static const char *title_of(const voicing *v, char text[SYMBOL_BYTES]) {
    chord shown = v->chord;
    int bass = v->sound.bass % OCTAVE;
    if (bass != shown.root && fretboard_has_bass(v->board)) {
        shown.bass = bass;
    }
    return v->has_chord ? chord_format(&shown, text) : "";
}

static void end_line(buffer *out) {
    while (out->size > 0 && out->data[out->size - 1] == ' ') {
        out->size--;
    }
    buffer_append_text(out, "\n");
}

/* Whether a barre at this fret runs from the column to the next. */
static bool is_barred(const box *b, int fret, int column) {
    for (int finger = INDEX_FINGER; finger <= FINGERS; finger++) {
        barre under = barre_of(b, finger);
        if (column >= under.first && column < under.last && fret_at(b, under.first) == fret) {
            return true;
        }
    }
    return false;
}

static void draw_text_fret(buffer *out, const box *b, int fret) {
    buffer_printf(out, "%2d  ", fret);
    for (int column = 0; column < b->strings; column++) {
        bool barred = is_barred(b, fret, column);
        buffer_append_text(out, fret_at(b, column) == fret ? "●" : barred ? "━" : "│");
        buffer_append_text(out, barred ? "━━" : "  ");
    }
    end_line(out);
}

static void draw_text_labels(buffer *out, const box *b) {
    buffer_append_text(out, "    ");
    for (int column = 0; column < b->strings; column++) {
        int finger = finger_at(b, column);
        buffer_printf(out, "%-3c", finger == NO_FINGER ? ' ' : '0' + finger);
    }
    end_line(out);
    buffer_append_text(out, "    ");
    for (int column = 0; column < b->strings; column++) {
        buffer_printf(out, "%-3s", note_at(b, column));
    }
    end_line(out);
}

void draw_text_box(buffer *out, const voicing *v, bool left_handed) {
    char diagram[DIAGRAM_BYTES];
    char title[SYMBOL_BYTES];
    box b = box_of(v, left_handed);
    buffer_printf(out, "%s%s%s", title_of(v, title), v->has_chord ? "  " : "",
                  shape_format(v->board, &v->shape, diagram));
    if (v->board->capo > 0) {
        buffer_printf(out, "  capo %d", v->board->capo);
    }
    buffer_append_text(out, "\n    ");
    for (int column = 0; column < b.strings; column++) {
        int fret = fret_at(&b, column);
        buffer_append_text(out, fret == MUTED ? "x  " : fret == OPEN ? "o  " : "   ");
    }
    end_line(out);

    bool at_nut = b.first_fret == 1;
    buffer_append_text(out, at_nut ? "    ╒══" : "    ┌──");
    for (int column = 2; column < b.strings; column++) {
        buffer_append_text(out, at_nut ? "╤══" : "┬──");
    }
    buffer_append_text(out, at_nut ? "╕\n" : "┐\n");
    for (int row = 0; row < b.rows; row++) {
        draw_text_fret(out, &b, b.first_fret + row);
    }
    draw_text_labels(out, &b);
}

enum { MARGIN = 32, NUT_Y = 48, STRING_GAP = 20, FRET_GAP = 24, DOT_RADIUS = 7 };

static int column_x(int column) {
    return MARGIN + STRING_GAP * column;
}

static int dot_y(const box *b, int fret) {
    return NUT_Y + FRET_GAP * (fret - b->first_fret) + FRET_GAP / 2;
}

static void draw_svg_grid(buffer *out, const box *b) {
    int width = STRING_GAP * (b->strings - 1);
    buffer_append_text(out, "<path stroke=\"currentColor\" stroke-linecap=\"square\" d=\"");
    for (int column = 0; column < b->strings; column++) {
        buffer_printf(out, "M%d %dv%d", column_x(column), NUT_Y, FRET_GAP * b->rows);
    }
    for (int row = 0; row <= b->rows; row++) {
        buffer_printf(out, "M%d %dh%d", MARGIN, NUT_Y + FRET_GAP * row, width);
    }
    buffer_append_text(out, "\"/>\n");
    if (b->first_fret == 1) {
        buffer_printf(out, "<rect x=\"%d.5\" y=\"%d\" width=\"%d\" height=\"4\"/>\n", MARGIN - 1,
                      NUT_Y - 4, width + 1);
    } else {
        buffer_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%d</text>\n",
                      MARGIN - DOT_RADIUS - 4, dot_y(b, b->first_fret) + 4, b->first_fret);
    }
}

static void draw_svg_string(buffer *out, const box *b, int column) {
    int fret = fret_at(b, column);
    int x = column_x(column);
    if (fret == MUTED) {
        buffer_printf(out, "<path stroke=\"currentColor\" d=\"M%d %dl8 8m0-8l-8 8\"/>\n", x - 4,
                      NUT_Y - 17);
        return;
    }
    if (fret == OPEN) {
        buffer_printf(
            out, "<circle cx=\"%d\" cy=\"%d\" r=\"4\" fill=\"none\" stroke=\"currentColor\"/>\n", x,
            NUT_Y - 13);
    } else {
        buffer_printf(out, "<circle cx=\"%d\" cy=\"%d\" r=\"%d\"/>\n", x, dot_y(b, fret),
                      DOT_RADIUS);
    }
    int bottom = NUT_Y + FRET_GAP * b->rows;
    if (finger_at(b, column) != NO_FINGER) {
        buffer_printf(out,
                      "<text class=\"finger\" x=\"%d\" y=\"%d\" font-size=\"13\" "
                      "font-weight=\"bold\">%d</text>\n",
                      x, bottom + 15, finger_at(b, column));
    }
    buffer_printf(out, "<text x=\"%d\" y=\"%d\">%s</text>\n", x, bottom + 29, note_at(b, column));
}

static void draw_svg_barre(buffer *out, const box *b, barre under) {
    if (under.first < under.last) {
        buffer_printf(out,
                      "<path stroke=\"currentColor\" stroke-width=\"%d\" stroke-linecap=\"round\" "
                      "d=\"M%d %dH%d\"/>\n",
                      2 * DOT_RADIUS, column_x(under.first), dot_y(b, fret_at(b, under.first)),
                      column_x(under.last));
    }
}

void draw_svg_box(buffer *out, const voicing *v, bool left_handed) {
    char diagram[DIAGRAM_BYTES];
    char title[SYMBOL_BYTES];
    box b = box_of(v, left_handed);
    int width = column_x(b.strings - 1) + MARGIN;
    int height = NUT_Y + FRET_GAP * b.rows + 36;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" role=\"img\" fill=\"currentColor\" "
                  "font-family=\"sans-serif\" font-size=\"11\" text-anchor=\"middle\">\n"
                  "<title>%s</title>\n"
                  "<text x=\"%d\" y=\"20\" font-size=\"16\" font-weight=\"bold\">%s</text>\n",
                  width, height, width, height, shape_format(v->board, &v->shape, diagram),
                  width / 2, title_of(v, title));
    draw_svg_grid(out, &b);
    for (int finger = INDEX_FINGER; finger <= FINGERS; finger++) {
        draw_svg_barre(out, &b, barre_of(&b, finger));
    }
    for (int column = 0; column < b.strings; column++) {
        draw_svg_string(out, &b, column);
    }
    buffer_append_text(out, "</svg>\n");
}

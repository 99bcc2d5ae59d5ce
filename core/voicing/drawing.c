/* Draws a voicing for a terminal, or for a page. */
#include "core/voicing/drawing.h"

enum { LEAST_ROWS = 4 };

/* The frets that a box shows. */
typedef struct {
    int first, rows;
} window;

static window window_of(const grip *g) {
    int first = g->highest_fret <= LEAST_ROWS ? 1 : g->lowest_fret;
    int rows = g->highest_fret - first + 1;
    return (window){first, rows > LEAST_ROWS ? rows : LEAST_ROWS};
}

/* The strings under the index finger; none if `first` is past `last`. */
typedef struct {
    int first, last;
} barre;

static barre barre_of(const voicing *v) {
    barre b = {MAX_STRINGS, -1};
    if (!v->grip.barre || v->grip.under_index < 2) {
        return b;
    }
    for (int string = v->board->strings; string-- > 0 && v->shape.frets[string] != OPEN;) {
        if (v->shape.frets[string] == v->grip.lowest_fret) {
            b.first = string;
            b.last = v->grip.last_string;
        }
    }
    return b;
}

static const char *title_of(const voicing *v, char text[SYMBOL_BYTES]) {
    chord shown = v->chord;
    int bass = v->sound.bass % OCTAVE;
    if (bass != shown.root && !fretboard_is_reentrant(v->board)) {
        shown.bass = bass;
    }
    return v->has_chord ? chord_format(&shown, text) : "";
}

static const char *note_on(const voicing *v, int string) {
    fret_number fret = v->shape.frets[string];
    return fret == MUTED ? "" : voicing_note_name(v, fretboard_note(v->board, string, fret));
}

static void end_line(buffer *out) {
    while (out->size > 0 && out->data[out->size - 1] == ' ') {
        out->size--;
    }
    buffer_append_text(out, "\n");
}

static void draw_text_fret(buffer *out, const voicing *v, int fret) {
    barre b = barre_of(v);
    buffer_printf(out, "%2d  ", fret);
    for (int string = 0; string < v->board->strings; string++) {
        bool barred = fret == v->grip.lowest_fret && string >= b.first && string <= b.last;
        buffer_append_text(out, v->shape.frets[string] == fret ? "●" : barred ? "━" : "│");
        buffer_append_text(out, barred && string < b.last ? "━━" : "  ");
    }
    end_line(out);
}

void draw_text_box(buffer *out, const voicing *v) {
    char diagram[DIAGRAM_BYTES];
    char title[SYMBOL_BYTES];
    int strings = v->board->strings;
    buffer_printf(out, "%s%s%s", title_of(v, title), v->has_chord ? "  " : "",
                  shape_format(v->board, &v->shape, diagram));
    if (v->board->capo > 0) {
        buffer_printf(out, "  capo %d", v->board->capo);
    }
    buffer_append_text(out, "\n    ");
    for (int string = 0; string < strings; string++) {
        fret_number fret = v->shape.frets[string];
        buffer_append_text(out, fret == MUTED ? "x  " : fret == OPEN ? "o  " : "   ");
    }
    end_line(out);

    window shown = window_of(&v->grip);
    bool at_nut = shown.first == 1;
    buffer_append_text(out, at_nut ? "    ╒══" : "    ┌──");
    for (int string = 2; string < strings; string++) {
        buffer_append_text(out, at_nut ? "╤══" : "┬──");
    }
    buffer_append_text(out, at_nut ? "╕\n" : "┐\n");
    for (int row = 0; row < shown.rows; row++) {
        draw_text_fret(out, v, shown.first + row);
    }
    buffer_append_text(out, "    ");
    for (int string = 0; string < strings; string++) {
        buffer_printf(out, "%-3s", note_on(v, string));
    }
    end_line(out);
}

enum { MARGIN = 32, NUT_Y = 48, STRING_GAP = 20, FRET_GAP = 24, DOT_RADIUS = 7 };

static int string_x(int string) {
    return MARGIN + STRING_GAP * string;
}

static int dot_y(window shown, int fret) {
    return NUT_Y + FRET_GAP * (fret - shown.first) + FRET_GAP / 2;
}

static void draw_svg_grid(buffer *out, int strings, window shown) {
    int width = STRING_GAP * (strings - 1);
    buffer_append_text(out, "<path stroke=\"currentColor\" stroke-linecap=\"square\" d=\"");
    for (int string = 0; string < strings; string++) {
        buffer_printf(out, "M%d %dv%d", string_x(string), NUT_Y, FRET_GAP * shown.rows);
    }
    for (int row = 0; row <= shown.rows; row++) {
        buffer_printf(out, "M%d %dh%d", MARGIN, NUT_Y + FRET_GAP * row, width);
    }
    buffer_append_text(out, "\"/>\n");
    if (shown.first == 1) {
        buffer_printf(out, "<rect x=\"%d.5\" y=\"%d\" width=\"%d\" height=\"4\"/>\n", MARGIN - 1,
                      NUT_Y - 4, width + 1);
    } else {
        buffer_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%d</text>\n",
                      MARGIN - DOT_RADIUS - 4, dot_y(shown, shown.first) + 4, shown.first);
    }
}

static void draw_svg_string(buffer *out, const voicing *v, window shown, int string) {
    fret_number fret = v->shape.frets[string];
    int x = string_x(string);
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
        buffer_printf(out, "<circle cx=\"%d\" cy=\"%d\" r=\"%d\"/>\n", x, dot_y(shown, fret),
                      DOT_RADIUS);
    }
    buffer_printf(out, "<text x=\"%d\" y=\"%d\">%s</text>\n", x, NUT_Y + FRET_GAP * shown.rows + 15,
                  note_on(v, string));
}

void draw_svg_box(buffer *out, const voicing *v) {
    char diagram[DIAGRAM_BYTES];
    char title[SYMBOL_BYTES];
    window shown = window_of(&v->grip);
    int width = string_x(v->board->strings - 1) + MARGIN;
    int height = NUT_Y + FRET_GAP * shown.rows + 22;
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" role=\"img\" fill=\"currentColor\" "
                  "font-family=\"sans-serif\" font-size=\"11\" text-anchor=\"middle\">\n"
                  "<title>%s</title>\n"
                  "<text x=\"%d\" y=\"20\" font-size=\"16\" font-weight=\"bold\">%s</text>\n",
                  width, height, width, height, shape_format(v->board, &v->shape, diagram),
                  width / 2, title_of(v, title));
    draw_svg_grid(out, v->board->strings, shown);
    barre b = barre_of(v);
    if (b.first < b.last) {
        buffer_printf(out,
                      "<path stroke=\"currentColor\" stroke-width=\"%d\" stroke-linecap=\"round\" "
                      "d=\"M%d %dH%d\"/>\n",
                      2 * DOT_RADIUS, string_x(b.first), dot_y(shown, v->grip.lowest_fret),
                      string_x(b.last));
    }
    for (int string = 0; string < v->board->strings; string++) {
        draw_svg_string(out, v, shown, string);
    }
    buffer_append_text(out, "</svg>\n");
}

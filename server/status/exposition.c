/* Writes metrics, escaping label values so that users' names stay text. */
#include "server/status/exposition.h"

#include <math.h>
#include <stdio.h>

#include "core/base/utf8.h"

static void put_label(buffer *out, bool is_first, const char *name, const char *value) {
    buffer_printf(out, "%c%s=\"", is_first ? '{' : ',', name);
    for (span rest = span_of(value); rest.size > 0;) {
        size_t length = utf8_sequence_length(rest);
        if (length == 0) {
            buffer_append_text(out, "\xef\xbf\xbd");
            length = 1;
        } else if (strchr("\"\\\n", rest.data[0])) {
            buffer_printf(out, "\\%c", rest.data[0] == '\n' ? 'n' : rest.data[0]);
        } else {
            buffer_append(out, rest.data, length);
        }
        rest = (span){rest.data + length, rest.size - length};
    }
    buffer_append_text(out, "\"");
}

static void put_line(exposition *e, const char *suffix, labels tags, const char *bound,
                     double value) {
    size_t count = 0;
    buffer_printf(e->out, "%s%s", e->family, suffix);
    for (; count < COUNT_OF(tags.pairs) && tags.pairs[count].name; count++) {
        put_label(e->out, count == 0, tags.pairs[count].name, tags.pairs[count].value);
    }
    if (bound) {
        put_label(e->out, count++ == 0, "le", bound);
    }
    buffer_printf(e->out, "%s %.15g\n", count ? "}" : "", value);
}

void expose_family(exposition *e, const char *name, const char *type, const char *help) {
    e->family = name;
    buffer_printf(e->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void expose_sample(exposition *e, labels tags, double value) {
    put_line(e, "", tags, NULL, value);
}

void expose_histogram(exposition *e, labels tags, const histogram *h, bucket_range range) {
    if (histogram_count(h) == 0) {
        return;
    }
    for (int exponent = range.lowest; exponent <= range.highest; exponent++) {
        char bound[32];
        snprintf(bound, sizeof bound, "%.15g", ldexp(1, exponent));
        put_line(e, "_bucket", tags, bound, (double)histogram_count_to(h, ldexp(1, exponent)));
    }
    /* Read last and once, so that it is the largest even while values are added. */
    double count = (double)histogram_count(h);
    put_line(e, "_bucket", tags, "+Inf", count);
    put_line(e, "_sum", tags, NULL, histogram_sum(h));
    put_line(e, "_count", tags, NULL, count);
}

void expose_single(exposition *e, const char *name, const char *help, double value) {
    bool is_counter = strcmp(strrchr(name, '_'), "_total") == 0;
    expose_family(e, name, is_counter ? "counter" : "gauge", help);
    expose_sample(e, (labels){0}, value);
}

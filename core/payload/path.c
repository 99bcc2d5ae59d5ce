#include "core/payload/path.h"

#include "core/json/text.h"
#include "core/payload/scan.h"

/* It bounds the recursion of everything that follows a path. */
enum { MOST_STEPS = 32, MOST_INDEX_DIGITS = 18 };

/* These return the bytes in the step at the start of `text`, or 0 if it is malformed. */

static size_t read_brackets(span text, path_step *step) {
    *step = (path_step){.kind = STEP_EACH};
    size_t at = 1;
    for (; at < text.size && at <= MOST_INDEX_DIGITS && (unsigned)(text.data[at] - '0') < 10;
         at++) {
        step->kind = STEP_INDEX;
        step->index = step->index * 10 + (size_t)(text.data[at] - '0');
    }
    return at < text.size && text.data[at] == ']' ? at + 1 : 0;
}

static size_t read_quoted_name(span text, path_step *step) {
    const char *close = memchr(text.data + 1, '"', text.size - 1);
    if (!close) {
        return 0;
    }
    *step = (path_step){.name = {text.data + 1, (size_t)(close - text.data) - 1}};
    return step->name.size + 2;
}

static size_t read_name(span text, path_step *step) {
    if (text.size > 0 && text.data[0] == '"') {
        return read_quoted_name(text, step);
    }
    size_t at = 0;
    while (at < text.size && text.data[at] != '.' && text.data[at] != '[' && text.data[at] != ']') {
        at++;
    }
    *step = (path_step){.name = {text.data, at}};
    return at;
}

bool path_next(span *rest, path_step *step) {
    if (rest->size == 0) {
        return false;
    }
    span text = span_after(*rest, rest->data[0] == '.');
    size_t used = rest->data[0] == '[' ? read_brackets(text, step) : read_name(text, step);
    *rest = span_after(text, used);
    return used > 0;
}

size_t path_step_count(span path) {
    size_t count = 0;
    for (path_step step; path_next(&path, &step);) {
        count++;
    }
    return count;
}

static bool continues_path(span rest) {
    return rest.size > 0 && (rest.data[0] == '.' || rest.data[0] == '[');
}

status path_check(task *t, span path) {
    span rest = path;
    for (size_t steps = 0; steps < MOST_STEPS; steps++) {
        path_step step;
        if (continues_path(rest) != (steps > 0) || !path_next(&rest, &step)) {
            return fail(t, STATUS_INVALID,
                        "expected a payload key such as a, a.b, a[].b or a[0].b, got \"%s\"",
                        excerpt_of(path).text);
        }
        if (rest.size == 0) {
            return STATUS_OK;
        }
    }
    return fail(t, STATUS_INVALID, "a payload key may have at most %d parts", MOST_STEPS);
}

void path_visit(span value, span path, value_visitor *visit, void *context) {
    path_step step;
    if (!path_next(&path, &step)) {
        visit(context, value);
    } else if (step.kind == STEP_NAME) {
        span member = scan_find(value, step.name);
        if (member.size > 0) {
            path_visit(member, path, visit, context);
        }
    } else if (scan_is_array(value)) {
        scanner elements = scan_inside(value);
        span element;
        for (size_t index = 0; scan_element(&elements, &element); index++) {
            if (step.kind == STEP_EACH || step.index == index) {
                path_visit(element, path, visit, context);
            }
        }
    }
}

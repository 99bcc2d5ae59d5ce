/* The demo's voicing set: a guitar in standard tuning. */
#include <stdio.h>

#include "core/voicing/set.h"
#include "server/demo/demo.h"

status demo_voicings(task *t, const services *served, const char *url) {
    const json *settings = NULL;
    TRY(json_parse(t, span_of("{\"instrument\": \"guitar\"}"), &settings));
    fretboard guitar;
    TRY(fretboard_from_json(t, settings, &guitar));
    size_t count = 0;
    status outcome = voicing_set_create(t, served->collections, "guitar", &guitar, &count);
    if (outcome != STATUS_OK && outcome != STATUS_EXISTS) {
        return outcome;
    }
    printf("The guitar shapes most like an open C:\n"
           "  curl '%s/voicings/guitar/search?like=x32010&limit=3&format=text'\n",
           url);
    return STATUS_OK;
}

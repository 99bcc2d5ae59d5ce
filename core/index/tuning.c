#include "core/index/tuning.h"

#include <math.h>

#include "core/index/kmeans/sample.h"
#include "core/index/trials.h"
#include "core/segment/ordinals.h"

enum {
    FOLLOWING_TRIALS = 128,
    RECENT_TRIALS = 512,  /* older ones fade, so that a slow drift shows */
    LEAST_OWN_TUNING = 20 /* fewer new rows do not raise the effort of every query */
};
/* The efforts are chosen again once this share of the points has been written, or deleted. */
static const double MOST_WRITTEN = 0.25;
static const double MOST_DELETED = 0.125;

typedef struct {
    const uint32_t *rows;
    size_t count;
} sample;

/* A longer answer varies less, and costs more. */
static status trials_for(task *t, const index_cover *cover, sample s, size_t rung, trial_set *out) {
    static const size_t shares[RUNGS] = {1, 4, 10, 25};
    size_t count = max_size(s.count / shares[rung], min_size(s.count, 4));
    return trials_create(t, cover, s.rows, count, rung_limit(rung), out);
}

static double mean_of(recall_tally tally) {
    return tally.sum / tally.count;
}

/* `doubt` is added to the sum of squared deviations, which says little in a few trials. */
static double error_of(recall_tally tally, double doubt) {
    return sqrt(fmax(tally.squares - tally.sum * mean_of(tally), 0) + doubt) / tally.count;
}

static status reaches(task *t, const trial_set *set, index_effort effort, double target,
                      bool *out) {
    recall_tally tally;
    TRY(trials_run(t, set, effort, &tally));
    *out = mean_of(tally) - error_of(tally, 0) >= target;
    return STATUS_OK;
}

typedef struct {
    index_effort *effort;
    uint64_t *setting; /* one of its two */
    size_t most;
    double target;
    bool is_reached;
} raising;

/* To the least value that reaches the target, within a tenth; else to the most. */
static status raise_setting(task *t, const trial_set *set, raising *r) {
    size_t too_low = *r->setting - 1;
    size_t enough = 0;
    while (enough ? enough - too_low > enough / 10 + 1 : too_low < r->most) {
        bool is_enough = false;
        TRY(reaches(t, set, *r->effort, r->target, &is_enough));
        *(is_enough ? &enough : &too_low) = *r->setting;
        *r->setting = enough ? (too_low + enough) / 2 : min_size(*r->setting * 2, r->most);
    }
    r->is_reached = enough > 0;
    *r->setting = enough ? enough : r->most;
    return STATUS_OK;
}

/* Raises the effort until it reaches the target. If nothing does, searches are exact. */
static status raise_effort(task *t, const trial_set *set, size_t limit, index_effort *effort) {
    const vector_index *index = set->cover->index;
    index_effort least;
    index_effort most;
    index->kind->effort_range(set->cover, limit, &least, &most);
    least.breadth = min_size(max_size(effort->breadth, least.breadth), most.breadth);
    least.rescore = min_size(max_size(effort->rescore, least.rescore), most.rescore);
    *effort = least;
    double allowed = 1 - index->settings.recall;
    raising r = {effort, &effort->breadth, most.breadth,
                 1 - index->kind->misses_of_breadth * allowed, false};
    /* The breadth is tried with more candidates than will be needed. */
    effort->rescore = min_size(max_size(256 + 4 * limit, least.rescore), most.rescore);
    TRY(least.breadth < most.breadth || most.rescore == 0 ? raise_setting(t, set, &r) : STATUS_OK);
    if (most.rescore > 0) {
        effort->rescore = least.rescore;
        r = (raising){effort, &effort->rescore, most.rescore,
                      1 - index->kind->misses_in_all * allowed, false};
        TRY(raise_setting(t, set, &r));
    }
    effort->breadth *= r.is_reached;
    return STATUS_OK;
}

/* The first sample is of all rows. The others are of newer rows, which must be found as well. */
static status tune_rung(task *t, const index_cover *cover, const sample *samples, size_t count,
                        size_t rung, index_tuning *tuning) {
    index_effort *effort = &tuning->efforts[rung];
    *effort = rung > 0 ? effort[-1] : (index_effort){0};
    trial_set all;
    TRY(trials_for(t, cover, samples[0], rung, &all));
    if (all.count == 0 || (rung > 0 && effort->breadth == 0)) {
        effort->breadth = 0;
        return STATUS_OK;
    }
    TRY(raise_effort(t, &all, rung_limit(rung), effort));
    for (size_t i = 1; i < count && effort->breadth > 0; i++) {
        trial_set newer;
        bool is_enough = true;
        TRY(trials_for(t, cover, samples[i], rung, &newer));
        TRY(newer.count ? reaches(t, &newer, *effort, cover->index->settings.recall, &is_enough)
                        : STATUS_OK);
        TRY(is_enough ? STATUS_OK : raise_effort(t, &newer, rung_limit(rung), effort));
    }
    if (rung == 0) {
        recall_tally tally;
        TRY(trials_run(t, &all, *effort, &tally));
        tuning->recall = mean_of(tally);
    }
    return STATUS_OK;
}

static status tune(task *t, const index_cover *cover, const sample *samples, size_t count,
                   index_tuning *tuning) {
    uint64_t end = cover->end_ordinal;
    *tuning = (index_tuning){
        end, .recall = NAN, .tuned_ordinal = end, .tuned_points = cover->field->live_rows,
        .trained_ordinal = tuning->end_ordinal ? tuning->trained_ordinal : end};
    task_mark mark = task_take_mark(t);
    for (size_t rung = 0; rung < RUNGS; rung++) {
        TRY(tune_rung(t, cover, samples, count, rung, tuning));
        task_rewind(t, mark);
    }
    return STATUS_OK;
}

static status publish(task *t, vector_index *index, const index_tuning *tuning) {
    TRY(task_check_reads(t));
    pthread_mutex_lock(&index->tuning_lock);
    index->tuning = *tuning;
    index->has_read_tuning = true;
    index->is_tuning_saved = false;
    pthread_mutex_unlock(&index->tuning_lock);
    return STATUS_OK;
}

status tuning_choose(task *t, vector_index *index, const vector_field *field,
                     const uint32_t *trial_rows, size_t count) {
    index_cover cover;
    index_tuning tuning = {0};
    task_mark mark = task_take_mark(t);
    TRY(index_cover_rows(t, index, field, ordinals_end(field), &cover));
    TRY(cover.contents ? STATUS_OK : fail(t, STATUS_IO, "the index's new file could not be read"));
    TRY(tune(t, &cover, &(sample){trial_rows, count}, 1, &tuning));
    TRY(publish(t, index, &tuning));
    task_rewind(t, mark);
    return STATUS_OK;
}

/* Of the live rows from an ordinal on. */
static status draw(task *t, const vector_field *field, uint64_t ordinal, size_t most, sample *out) {
    row_mask live;
    uint32_t *rows = NULL;
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    size_t first_row = index_first_row(field, ordinal);
    size_t count = mask_count_from(&live, first_row, field->view->rows);
    TRY(shuffle_rows_from(t, &live, first_row, count, most, ordinals_end(field) + ordinal, &rows));
    *out = (sample){rows, min_size(count, most)};
    return STATUS_OK;
}

static status tune_again(task *t, const index_cover *cover, index_tuning *tuning) {
    uint64_t firsts[] = {0, tuning->trained_ordinal, tuning->tuned_ordinal, tuning->end_ordinal};
    sample samples[COUNT_OF(firsts)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        if (i == 0 || firsts[i] > firsts[i - 1]) {
            TRY(draw(t, cover->field, firsts[i], TUNING_TRIALS / (i ? 2 : 1), &samples[count]));
            count += i == 0 || samples[count].count >= LEAST_OWN_TUNING;
        }
    }
    return tune(t, cover, samples, count, tuning);
}

static bool falls_short(recall_tally tally, size_t rung, double target) {
    double doubt = 0.9 / (double)rung_limit(rung);
    return tally.count > 0 && mean_of(tally) + error_of(tally, doubt) < target - (1 - target) / 6;
}

static status check_new_rows(task *t, const index_cover *cover, double share, index_tuning *tuning,
                             bool *are_found) {
    sample s;
    TRY(draw(t, cover->field, tuning->end_ordinal, FOLLOWING_TRIALS, &s));
    for (size_t rung = 0; rung < RUNGS && *are_found && tuning->efforts[rung].breadth; rung++) {
        trial_set set;
        recall_tally now;
        TRY(trials_for(t, cover, s, rung, &set));
        TRY(trials_run(t, &set, tuning->efforts[rung], &now));
        recall_tally *recent = &tuning->recent[rung];
        double kept = fmin((RECENT_TRIALS - now.count) / fmax(recent->count, 1), 1);
        *recent = (recall_tally){recent->count * kept + now.count, recent->sum * kept + now.sum,
                                 recent->squares * kept + now.squares};
        double target = cover->index->settings.recall;
        *are_found = !falls_short(now, rung, target) && !falls_short(*recent, rung, target);
        tuning->recall += rung == 0 && now.count > 0 ? share * (mean_of(now) - tuning->recall) : 0;
    }
    return STATUS_OK;
}

status tuning_follow(task *t, vector_index *index, const vector_field *field) {
    index_tuning tuning;
    row_mask live;
    TRY(tuning_get(t, index, field, &tuning));
    TRY(snapshot_live_rows(t, field->snapshot, field, &live));
    size_t rows = field->view->rows;
    size_t written = mask_count_from(&live, index_first_row(field, tuning.tuned_ordinal), rows);
    size_t unchecked = mask_count_from(&live, index_first_row(field, tuning.end_ordinal), rows);
    double points = (double)tuning.tuned_points;
    bool holds = (double)written <= points * MOST_WRITTEN &&
                 points - (double)(live.count - written) <= points * MOST_DELETED;
    if (tuning.end_ordinal > ordinals_end(field) ||
        (holds && tuning.end_ordinal == ordinals_end(field))) {
        return STATUS_OK;
    }
    index_cover cover;
    TRY(index_cover_rows(t, index, field, ordinals_end(field), &cover));
    if (!cover.contents || cover.end_ordinal < ordinals_end(field)) {
        return STATUS_OK; /* there is a later snapshot, whose turn will come */
    }
    if (holds && unchecked > 0) {
        TRY(check_new_rows(t, &cover, (double)unchecked / (double)live.count, &tuning, &holds));
    }
    TRY(holds ? STATUS_OK : tune_again(t, &cover, &tuning));
    tuning.end_ordinal = cover.end_ordinal;
    return publish(t, index, &tuning);
}

static uint64_t setting_between(uint64_t lower, uint64_t upper, double growth) {
    return (uint64_t)fmin(ceil((double)lower * growth), upper ? (double)upper : UINT32_MAX);
}

/* Between two rungs the effort grows in step with the limit, until it is that of the upper. */
index_effort tuning_effort(const index_tuning *tuning, double limit) {
    size_t rung = 0;
    while (rung + 1 < RUNGS && limit >= (double)rung_limit(rung + 1)) {
        rung++;
    }
    index_effort lower = tuning->efforts[rung];
    index_effort upper = rung + 1 < RUNGS ? tuning->efforts[rung + 1] : (index_effort){0};
    double growth = fmax(limit / (double)rung_limit(rung), 1);
    if (rung + 1 < RUNGS && upper.breadth == 0 && growth > 1.25) {
        return upper;
    }
    return (index_effort){setting_between(lower.breadth, upper.breadth, growth),
                          setting_between(lower.rescore, upper.rescore, growth)};
}

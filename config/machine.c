/* Reads the kernel's limits, control groups of both versions included. */
#include "config/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/common.h"

/* One of the first two numbers in a file. Infinite if it is missing, negative or "max". */
static double read_number(const char *folder, const char *name, int position) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    double numbers[3] = {-1, -1, -1};
    FILE *file = fopen(path, "re");
    int found = file ? fscanf(file, "%lf %lf %lf", &numbers[0], &numbers[1], &numbers[2]) : 0;
    if (file) {
        fclose(file);
    }
    return found > position && numbers[position] >= 0 ? numbers[position] : INFINITY;
}

/* fmin() passes over the NaN of a file that is missing. */
static double processors_in(const char *group) {
    return fmin(read_number(group, "cpu.max", 0) / read_number(group, "cpu.max", 1),
                read_number(group, "cpu.cfs_quota_us", 0) /
                    read_number(group, "cpu.cfs_period_us", 0));
}

static double memory_in(const char *group) {
    /* Past memory.high the kernel throttles the process, which is as good as stopping it. */
    return fmin(fmin(read_number(group, "memory.max", 0), read_number(group, "memory.high", 0)),
                read_number(group, "memory.limit_in_bytes", 0));
}

/* The tightest limit among the process's groups and all that enclose them. */
static double tightest(double (*limit_in)(const char *group)) {
    static const char root[] = "/sys/fs/cgroup";
    double least = INFINITY;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) {
        return least;
    }
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, groups)) {
        /* NUMBER:CONTROLLERS:PATH, with no controllers in version 2. */
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path) {
            continue;
        }
        char group[PATH_MAX];
        snprintf(group, sizeof group, "%s/%.*s%.*s", root, (int)(path - controllers), controllers,
                 (int)strcspn(path + 1, "\n"), path + 1);
        for (; strlen(group) > strlen(root); *strrchr(group, '/') = '\0') {
            least = fmin(least, limit_in(group));
        }
    }
    fclose(groups);
    return least;
}

size_t machine_processors(void) {
    cpu_set_t allowed;
    double count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)fmax(1, ceil(fmin(count, tightest(processors_in))));
}

size_t machine_memory(void) {
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(physical, tightest(memory_in));
}

size_t machine_resident_bytes(void) {
    double pages = read_number("/proc/self", "statm", 1) - read_number("/proc/self", "statm", 2);
    return isfinite(pages) && pages > 0 ? (size_t)pages * (size_t)sysconf(_SC_PAGESIZE) : 0;
}

size_t machine_claim_descriptors(void) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}

/* Reads the CPU quota of cgroups v1 and v2, which hwloc does not. */
#include "drivers/cpu/quota.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file's first two numbers, with 0 for what is missing or is no number. */
static void read_numbers(const char *mount, const char *group, const char *name, long numbers[2])
{
    char path[PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (file != NULL) {
        if (fgets(line, sizeof line, file) == NULL)
            line[0] = '\0';
        fclose(file);
    }
    char *rest = NULL;
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

static double share(long quota, long period)
{
    return quota > 0 && period > 0 ? (double)quota / (double)period : INFINITY;
}

static double quota_v1(const char *group)
{
    long quota[2], period[2];
    read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", quota);
    read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", period);
    return share(quota[0], period[0]);
}

static double quota_v2(const char *group)
{
    long numbers[2];
    read_numbers("/sys/fs/cgroup", group, "cpu.max", numbers);
    return share(numbers[0], numbers[1]);
}

/* Every ancestor's quota holds too. Walking up also finds a container's own group, which is mounted as the root. */
static double tightest(double (*quota)(const char *group), char *group)
{
    double least = quota(group);
    for (char *slash = strrchr(group, '/'); slash != NULL; slash = strrchr(group, '/')) {
        *slash = '\0';
        least = fmin(least, quota(group));
    }
    return least;
}

double cgroup_quota(void)
{
    double least = INFINITY;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL)
        return least;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file) != NULL) {
        char *group = line; /* "ID:CONTROLLERS:GROUP", where version 2 names no controller. */
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (group == NULL)
            continue;
        group[strcspn(group, "\n")] = '\0';
        while (controllers != NULL) {
            const char *controller = strsep(&controllers, ",");
            if (*controller == '\0' || strcmp(controller, "cpu") == 0)
                least = fmin(least, tightest(*controller == '\0' ? quota_v2 : quota_v1, group));
        }
    }
    fclose(file);
    return least;
}

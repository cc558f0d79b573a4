/* The limit that the process's control groups put on its processor time. */
#ifndef DRIVERS_CPU_QUOTA_H
#define DRIVERS_CPU_QUOTA_H

/* In cores; infinite if there is none. */
double cgroup_quota(void);

#endif

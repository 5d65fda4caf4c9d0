/* The CronJobs that `flowrun jobs` has put into the seed. Results belong to the attempt or the arena. */
#ifndef TASKS_OPERATIONS_JOBS_CRON_JOBS_H
#define TASKS_OPERATIONS_JOBS_CRON_JOBS_H

#include "flow/graph.h"
#include "tasks/kube/kube.h"

#define JOBS_NAME_LABEL "app.kubernetes.io/name"
#define JOBS_LABELS LABELS(STR(JOBS_NAME_LABEL, "flowrun"))
#define JOBS_GRAPH_FOLDER "/etc/flowrun"
/* Three periods of the default CronJob. */
#define CRON_JOB_PATIENCE (15 * FLOW_MINUTE)

/* An array of them. */
cJSON *cron_jobs_list(flow_attempt *at, kube_cluster *seed, flow_error *err);

/* Whether it reconciles the shoots of this garden namespace. */
bool cron_job_covers(const cJSON *cron_job, const char *namespace);

/* Whether one of them reconciles the Shoot, and is not suspended. */
bool cron_jobs_attend(const cJSON *cron_jobs, const cJSON *manifest);

/* When one of them last ended a Job that has reconciled the Shoot with success; or 0. */
flow_time cron_jobs_last_success(const cJSON *cron_jobs, const cJSON *manifest);

/* Whether they attend to the Shoot, but that time does not show it: each is overdue, or keeps to windows. */
bool cron_jobs_fail_to_vouch(flow_arena *arena, const cJSON *cron_jobs, const cJSON *manifest, flow_time now);

/* Whether it was to fire longer ago than the patience, and has not succeeded since. */
bool cron_job_is_overdue(flow_arena *arena, const cJSON *cron_job, flow_time now);

/* The name of the graph that it runs, without a folder. */
const char *cron_job_graph_name(const cJSON *cron_job);

/* An array of sentences: on each of these CronJobs that is for the Shoot but suspended, and if none reconciles it. */
cJSON *cron_jobs_warnings(flow_arena *arena, const cJSON *cron_jobs, const cJSON *manifest);

/* Whether it is known to hold a file of the same name as this graph's, with another text. */
bool cron_job_has_other_version(flow_attempt *at, kube_cluster *seed, const cJSON *cron_job, const flow_graph *graph);

#endif

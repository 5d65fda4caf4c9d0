#include "tasks/operations/jobs/cron_jobs.h"

#include "tasks/base/cron.h"
#include "tasks/base/labels.h"
#include "tasks/base/text.h"
#include "tasks/operations/changes/changes.h"
#include "tasks/operations/jobs/graph.h"
#include "tasks/operations/reconcile/reconcile.h"

cJSON *cron_jobs_list(flow_attempt *at, kube_cluster *seed, flow_error *err)
{
    kube_client *client = kube_client_new(flow_arena_of(at), seed, (kube_client_options){0});
    return kube_list(at, client, KUBE_ALL(KUBE_CRON_JOB, SHOOT_STATE_NAMESPACE, JOBS_NAME_LABEL "=flowrun"), err);
}

static const cJSON *pod_of(const cJSON *cron_job)
{
    return JSON_AT(cron_job, "spec", "jobTemplate", "spec", "template", "spec");
}

static const cJSON *arguments_of(const cJSON *cron_job)
{
    return JSON_AT(json_first(JSON_AT(pod_of(cron_job), "containers")), "args");
}

/* What follows `prefix` in the first argument that has it; or NULL. */
static const char *argument_after(const cJSON *cron_job, const char *prefix)
{
    JSON_EACH (argument, arguments_of(cron_job))
        if (text_starts(json_text(argument), prefix))
            return json_text(argument) + strlen(prefix);
    return NULL;
}

bool cron_job_covers(const cJSON *cron_job, const char *namespace)
{
    const char *only = argument_after(cron_job, "--namespace=");
    return !only || text_equal(only, namespace);
}

static bool stores_changes(const cJSON *cron_job)
{
    return json_contains(arguments_of(cron_job), "--changes");
}

const char *cron_job_graph_name(const cJSON *cron_job)
{
    const char *packed = argument_after(cron_job, JOBS_GRAPH_FOLDER "/");
    if (packed)
        return basename(packed);
    JSON_EACH (argument, arguments_of(cron_job))
        if (text_ends(json_text(argument), ".graph"))
            return basename(json_text(argument));
    return stores_changes(cron_job) ? operation_changes.graph : operation_reconcile.graph;
}

static bool selects(const cJSON *cron_job, const cJSON *manifest)
{
    const cJSON *labels = JSON_AT(manifest, "metadata", "labels");
    const char *selector = argument_after(cron_job, "--selector=");
    return cron_job_covers(cron_job, JSON_TEXT(manifest, "metadata", "namespace")) &&
           (!selector || (labels && label_selector_matches(selector, labels)));
}

static bool reconciles(const cJSON *cron_job)
{
    return !stores_changes(cron_job) &&
           reconcile_operation_of_graph(cron_job_graph_name(cron_job)) == &operation_reconcile;
}

bool cron_jobs_attend(const cJSON *cron_jobs, const cJSON *manifest)
{
    JSON_EACH (cron_job, cron_jobs)
        if (selects(cron_job, manifest) && reconciles(cron_job) && !JSON_TRUE(cron_job, "spec", "suspend"))
            return true;
    return false;
}

/* With --in-window, a Job also succeeds if it has left the shoot out. */
static bool success_vouches_for(const cJSON *cron_job, const cJSON *manifest)
{
    return selects(cron_job, manifest) && reconciles(cron_job) && !json_contains(arguments_of(cron_job), "--in-window");
}

flow_time cron_jobs_last_success(const cJSON *cron_jobs, const cJSON *manifest)
{
    flow_time latest = 0;
    JSON_EACH (cron_job, cron_jobs) {
        flow_time success = text_time(JSON_TEXT(cron_job, "status", "lastSuccessfulTime"));
        if (success > latest && success_vouches_for(cron_job, manifest))
            latest = success;
    }
    return latest;
}

bool cron_jobs_fail_to_vouch(flow_arena *arena, const cJSON *cron_jobs, const cJSON *manifest, flow_time now)
{
    JSON_EACH (cron_job, cron_jobs)
        if (success_vouches_for(cron_job, manifest) && !cron_job_is_overdue(arena, cron_job, now))
            return false;
    return cron_jobs_attend(cron_jobs, manifest);
}

bool cron_job_is_overdue(flow_arena *arena, const cJSON *cron_job, flow_time now)
{
    flow_time success = text_time(JSON_TEXT(cron_job, "status", "lastSuccessfulTime"));
    flow_time since = success ? success : text_time(JSON_TEXT(cron_job, "metadata", "creationTimestamp"));
    const cron_schedule *schedule = cron_parse(arena, text_or(JSON_TEXT(cron_job, "spec", "schedule"), ""),
        JSON_TEXT(cron_job, "spec", "timeZone"), &(flow_error){0});
    return schedule && cron_latest(schedule, since, now - CRON_JOB_PATIENCE);
}

cJSON *cron_jobs_warnings(flow_arena *arena, const cJSON *cron_jobs, const cJSON *manifest)
{
    cJSON *warnings = JSON_ARRAY(arena, NOTHING);
    bool reconciled = false;
    JSON_EACH (cron_job, cron_jobs) {
        if (!selects(cron_job, manifest))
            continue;
        if (JSON_TRUE(cron_job, "spec", "suspend"))
            json_add(arena, warnings, TEXT(flow_format(arena, "the CronJob %s is suspended", kube_name(cron_job))));
        reconciled |= reconciles(cron_job);
    }
    if (!reconciled)
        json_add(arena, warnings, TEXT("no CronJob reconciles it; `flowrun jobs` prints one"));
    return warnings;
}

/* The texts in the ConfigMap or Secret that holds its graph. NULL unless that graph's file has this name. */
static const cJSON *graph_files(
    flow_attempt *at, kube_cluster *seed, const cJSON *cron_job, const char *file_name, flow_error *err)
{
    const char *path = argument_after(cron_job, JOBS_GRAPH_FOLDER "/");
    const cJSON *volume = json_find(JSON_AT(pod_of(cron_job), "volumes"), "name", "graph");
    const char *secret = JSON_TEXT(volume, "secret", "secretName");
    const char *name = text_or(secret, JSON_TEXT(volume, "configMap", "name"));
    if (!path || !name || !text_equal(basename(path), file_name))
        return NULL;
    flow_arena *arena = flow_arena_of(at);
    kube_client *client = kube_client_new(arena, seed, (kube_client_options){0});
    cJSON *holder = NULL;
    kube_ref ref = {"v1", secret ? "Secret" : "ConfigMap", .namespace = SHOOT_STATE_NAMESPACE, .name = name};
    if (!kube_get(at, client, ref, &holder, err) || !holder)
        return NULL;
    cJSON *files = JSON(arena, NOTHING);
    JSON_EACH (file, JSON_AT(holder, "data"))
        json_add(
            arena, files, STR(file->string, secret ? kube_secret_text(arena, holder, file->string) : json_text(file)));
    return files;
}

bool cron_job_has_other_version(flow_attempt *at, kube_cluster *seed, const cJSON *cron_job, const flow_graph *graph)
{
    flow_error unknown;
    jobs_graph packed;
    if (!jobs_graph_pack(flow_arena_of(at), graph, &packed, &unknown))
        return false;
    const cJSON *theirs = graph_files(at, seed, cron_job, basename(packed.path), &unknown);
    return theirs && !json_equal(theirs, packed.data);
}

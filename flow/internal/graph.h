/* The inside of a graph, and the steps that build one: read.c gathers the statements of each file, keys.c their
 * `key = value` lines, and link.c turns names into edges. */
#ifndef FLOW_INTERNAL_GRAPH_H
#define FLOW_INTERNAL_GRAPH_H

#include "flow/internal/attempt.h"
#include "flow/internal/record.h"
#include "flow/internal/span.h"

#include <sys/types.h>

enum {
    FLOW_MAX_TEXT = 80 << 20, /* of all of a graph's files together */
    FLOW_MAX_FILES = 1000,
    FLOW_MAX_INCLUDE_DEPTH = 32,
    FLOW_MAX_TASKS = 1 << 20,
    FLOW_MAX_EDGES = 1 << 22,
    FLOW_MAX_KEYS = 1 << 20, /* `key = value` lines, apart from `after` and `before` */
    FLOW_MAX_NAME = 253,
    FLOW_MAX_WHEN_DEPTH = 32,
    FLOW_MAX_RETRIES = 1000000,
};

typedef enum { FLOW_ON_SUCCESS, FLOW_ON_FAILURE, FLOW_ON_FINISH } flow_on;
extern const char *const flow_on_names[3];

/* A limit of 0 means none. */
typedef struct {
    flow_time timeout, deadline;
    flow_time first_pause, longest_pause;
    unsigned retries;
    unsigned given; /* a bit for each key that the statement sets itself */
} flow_policy;

typedef struct {
    const char *name;
    const char *place; /* of the name, in its source */
    const flow_function *function;
    flow_policy *policy; /* its file's defaults, unless the task has keys of its own */
    const char *when;
    const flow_argument *arguments;
    flow_on on;
    bool rerun;
} flow_task;

/* The neighbours of task N are tasks[first[N]] up to, and without, tasks[first[N + 1]]. */
typedef struct {
    uint32_t *first, *tasks;
} flow_edges;

typedef struct {
    const flow_source *source;
    bool builtin;
    bool included; /* read as a graph, not as a parameter's value */
    dev_t device;
    ino_t inode;
} flow_file;

struct flow_graph {
    flow_catalog catalog;
    flow_file *files;
    size_t file_count;
    flow_task *tasks;
    uint32_t task_count;
    flow_edges after, dependants;
    uint32_t *slots; /* a hash table of the tasks' names */
    size_t slot_mask;
};

/* The value of one `after` or `before` line. */
typedef struct {
    const char *names;
    uint32_t task;
    bool before;
} flow_link;

typedef struct {
    flow_arena *arena;
    flow_graph *graph;
    flow_error *err;
    flow_link *links;
    size_t link_count, edge_count, key_count, text_size;
} flow_loader;

/* The statement that indented lines belong to. */
typedef struct {
    size_t file;
    flow_policy *defaults;
    flow_task *task; /* NULL under `defaults` */
    unsigned given;
} flow_statement;

/* files.c. A path is relative to file number `from`. */
void flow_add_root(flow_loader *loader, const flow_source *source);
bool flow_add_file(flow_loader *loader, size_t from, flow_span path, bool include, size_t *file);
const flow_source *flow_builtin_named(const flow_catalog *catalog, flow_near_miss *miss);
flow_position flow_locate(const flow_graph *graph, const char *place);
#define FLOW_REFUSE(loader, place, ...) flow_fail_at((loader)->err, flow_locate((loader)->graph, place), __VA_ARGS__)
#define FLOW_STRAY_COMMENT "a comment needs a line of its own"
/* "unknown WHAT "WORD"", and the near miss. */
bool flow_refuse_unknown(flow_loader *loader, const char *place, const char *what, const flow_near_miss *miss);

/* read.c */
bool flow_read_statements(flow_loader *loader);

/* keys.c */
flow_policy *flow_policy_new(flow_arena *arena);
void flow_policy_inherit(flow_policy *policy, const flow_policy *defaults);
bool flow_read_key(flow_loader *loader, flow_statement *statement, flow_span key, flow_span value);
bool flow_complete_arguments(flow_loader *loader, flow_task *task);

/* when.c. On failure, `*place` is where the trouble starts. */
bool flow_when(
    const char *text, const flow_fact *names, uint64_t facts, bool *holds, const char **place, flow_error *err);

/* link.c */
bool flow_link_tasks(flow_loader *loader);
bool flow_lookup(const flow_graph *graph, flow_span name, uint32_t *task);

/* graph.c. Covers the content of every file, and no path. */
void flow_graph_digest(const flow_graph *graph, unsigned char digest[FLOW_DIGEST_SIZE]);

#endif

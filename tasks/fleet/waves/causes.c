#include "tasks/fleet/waves/causes.h"

#include "tasks/base/list.h"
#include "tasks/base/text.h"

#include <stdio.h>

/* The problems alone would hide that another task fails now, or that a workload has lost its last pod. */
cJSON *causes_of(flow_arena *arena, const cJSON *report)
{
    cJSON *causes = JSON_ARRAY(arena, NOTHING);
    if (JSON_TRUE(report, "healthy"))
        return causes;
    JSON_EACH (failure,
        JSON_ARRAY(arena, SPLICE(JSON_AT(report, "failures")), SPLICE(JSON_AT(report, "lastRun", "failures")))) {
        const char *cause = text_or(JSON_TEXT(failure, "cause"), "");
        json_add(arena, causes,
            TEXT(flow_format(arena, "%s failed: %.*s", text_or(JSON_TEXT(failure, "task"), "a run"),
                (int)strcspn(cause, "\n"), cause)));
    }
    json_add(arena, causes, SPLICE(JSON_AT(report, "problems")));
    JSON_EACH (workload, JSON_AT(report, "components"))
        if (JSON_INTEGER(workload, "wanted") && !JSON_INTEGER(workload, "ready"))
            json_add(arena, causes, TEXT(flow_format(arena, "%s has no ready pod", JSON_TEXT(workload, "name"))));
    return list_without(arena, causes, NULL);
}

/* The length of the "KIND NAME: " pairs with which a cause begins, or else of its first word. */
static size_t subject_length(const char *cause)
{
    size_t length = 0;
    for (int pair = 0; sscanf(cause + length, "%*[^ :] %*[^ :]:%n", &pair) != EOF && pair; pair = 0)
        length += (size_t)pair + strspn(cause + length + pair, " ");
    return length ? length : strcspn(cause, " ");
}

/* A cause is only a sentence. After its subject, the words with a digit tend to vary, and are left out. With
 * `keep_zero`, the count in "SUBJECT: 0 of 3" stays. */
static const char *gist_of(flow_arena *arena, const char *cause, bool keep_zero)
{
    flow_buffer gist = {.arena = arena};
    const char *subject_end = cause + subject_length(cause);
    bool after_colon = false;
    for (const char *word = cause; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        bool zero = after_colon && text_starts(word, "0 ");
        if (word < subject_end || (zero && keep_zero) || strcspn(word, "0123456789") >= length)
            flow_appendf(&gist, "%.*s ", (int)length, word);
        word += length;
        after_colon = length && word[-1] == ':';
    }
    return text_or(gist.text, "");
}

/* A count that falls to zero is a new cause, and one that rises from zero is not. */
const char *causes_first_new(flow_arena *arena, const cJSON *causes, const cJSON *earlier)
{
    cJSON *known = JSON_ARRAY(arena, NOTHING);
    JSON_EACH (cause, earlier) {
        json_add(arena, known, TEXT(gist_of(arena, text_or(json_text(cause), ""), true)));
        json_add(arena, known, TEXT(gist_of(arena, text_or(json_text(cause), ""), false)));
    }
    JSON_EACH (cause, causes)
        if (!json_contains(known, gist_of(arena, json_text(cause), true)))
            return json_text(cause);
    return NULL;
}

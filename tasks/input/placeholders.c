#include "tasks/input/placeholders.h"

#include "tasks/base/schema.h"
#include "tasks/base/text.h"

#include <ctype.h>

typedef struct {
    flow_arena *arena;
    const placeholders *known;
    size_t added; /* bytes */
    flow_error *err;
} filler;

/* The name in the ${name} at `text`, or NULL. A shell's ${name:-default} has none. */
static const char *name_at(flow_arena *arena, const char *text)
{
    const char *name = text + strlen("${"), *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("_-.", *end)))
        end++;
    return end > name && *end == '}' ? flow_copy(arena, name, (size_t)(end - name)) : NULL;
}

static void append_unescaped(flow_buffer *text, const char *value)
{
    for (const char *escape; (escape = strstr(value, "$${")); value = escape + 1)
        flow_append(text, value, (size_t)(escape - value));
    flow_append(text, value, strlen(value));
}

static bool fill_scalar(filler *f, yaml_value *scalar)
{
    const placeholders *known = f->known;
    flow_buffer text = {.arena = f->arena};
    const char *copied = scalar->text; /* up to here */
    bool typed = false;
    for (const char *at = scalar->text; (at = strstr(at, "${")); at++) {
        const char *name = name_at(f->arena, at);
        if (!name)
            continue;
        const cJSON *given = JSON_AT(known->values, name), *value = given ? given : JSON_AT(known->variables, name);
        /* $${1} stays: some programs need a regular expression's group written that way. */
        if (at > copied && at[-1] == '$' && (value || !isdigit((unsigned char)*name))) {
            flow_append(&text, copied, (size_t)(at - 1 - copied));
            copied = at;
            continue;
        }
        if (known->without_shoot && text_starts(name, "FLOWRUN_SHOOT_"))
            return schema_fail(f->err, scalar,
                "this run has no shoot to fill ${%s} from; name one with --shoot, or write $${%s} for that text", name,
                name);
        if (!value)
            continue;
        if (given && known->used)
            index_set(known->used, given->string, given);
        if ((f->added += strlen(json_text(value))) > YAML_SIZE_LIMIT)
            return schema_fail(f->err, scalar, "the values add more than the limit of %d MiB", YAML_SIZE_LIMIT >> 20);
        flow_append(&text, copied, (size_t)(at - copied));
        append_unescaped(&text, json_text(value));
        copied = at + strlen("${}") + strlen(name);
        typed = at == scalar->text && !*copied && json_contains(known->typed, name);
    }
    if (copied != scalar->text) {
        flow_append(&text, copied, strlen(copied));
        scalar->text = text.text;
        scalar->plain &= typed; /* only a plain scalar is read as a number, a boolean or null */
    }
    return true;
}

static yaml_value *fill(filler *f, const yaml_value *value)
{
    yaml_value *copy = FLOW_NEW(f->arena, yaml_value, 1);
    *copy = *value;
    if (value->kind == YAML_SCALAR)
        return fill_scalar(f, copy) ? copy : NULL;
    const yaml_value **end = &copy->first;
    YAML_EACH (child, value) {
        yaml_value *filled = fill(f, child);
        if (!filled)
            return NULL;
        *end = filled;
        end = &filled->next;
    }
    return copy;
}

const yaml_value *placeholders_fill(
    flow_arena *arena, const yaml_value *document, const placeholders *known, size_t *added, flow_error *err)
{
    filler f = {arena, known, *added, err};
    const yaml_value *filled = fill(&f, document);
    *added = f.added;
    return filled;
}

const char *placeholders_fill_text(flow_arena *arena, const char *text, const cJSON *variables)
{
    yaml_value scalar = {.kind = YAML_SCALAR, .text = text};
    filler f = {.arena = arena, .known = &(placeholders){.variables = variables}, .err = &(flow_error){0}};
    return text && fill_scalar(&f, &scalar) ? scalar.text : text;
}

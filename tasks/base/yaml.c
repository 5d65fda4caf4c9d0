/* Builds trees from libyaml's events. An alias shares its anchor's children, so it costs nothing here, but it is
 * charged in full because whoever walks the tree will pay. */
#include "tasks/base/yaml.h"

#include "tasks/base/text.h"
#include "tasks/base/yaml_split.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

typedef struct {
    size_t values, bytes;
} weight;

typedef struct {
    const char *name;
    const yaml_value *value;
    weight weight;
    unsigned height;
} anchor;

struct yaml_reader {
    flow_arena *arena;
    const flow_source *source, *source_without_text;
    yaml_splitter splitter;
    size_t documents;
    weight spent;

    /* The reader's state for one piece of the text, as yaml_split.h cuts it. */
    bool open;
    yaml_piece piece;
    yaml_parser_t parser;
    yaml_event_t event;
    void *anchors; /* a tsearch tree */
    unsigned depth, deepest;
};

/* A mapping or sequence being filled. */
typedef struct {
    const yaml_value **end;
    void *keys; /* a tsearch tree of its members */
} collection;

static void keep(void *node)
{
    (void)node;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const yaml_value *)a)->key, ((const yaml_value *)b)->key);
}

static int compare_anchors(const void *a, const void *b)
{
    return strcmp(((const anchor *)a)->name, ((const anchor *)b)->name);
}

static const void **find_or_add(const void *key, void **tree, int (*compare)(const void *, const void *))
{
    const void **place = tsearch(key, tree, compare);
    if (!place)
        flow_out_of_memory();
    return place;
}

static flow_position position_of(const yaml_reader *r, yaml_mark_t mark)
{
    return (flow_position){r->piece.confidential ? r->source_without_text : r->source,
        r->piece.lines_before + (unsigned)mark.line + 1, (unsigned)mark.column + 1};
}

static bool fail_syntax(const yaml_reader *r, flow_error *err)
{
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        flow_out_of_memory();
    const char *problem = parser->problem;
    if (parser->error == YAML_READER_ERROR) {
        flow_position inside =
            flow_position_of(&(flow_source){.text = r->piece.text}, r->piece.text + parser->problem_offset);
        flow_position position = {r->source_without_text, r->piece.lines_before + inside.line, inside.column};
        return flow_fail_at(err, position, "not valid YAML: %s", problem);
    }
    flow_position position = position_of(r, parser->problem_mark);
    const char *suspect = yaml_suspect(r->arena, &r->piece, position.line);
    unsigned start = parser->context ? position_of(r, parser->context_mark).line : position.line;
    if (suspect)
        return flow_fail_at(err, position, "not valid YAML: %s; %s", problem, suspect);
    if (start != position.line)
        return flow_fail_at(
            err, position, "not valid YAML: %s %s that starts on line %u", problem, parser->context, start);
    return flow_fail_at(err, position, "not valid YAML: %s", problem);
}

static bool advance(yaml_reader *r, flow_error *err)
{
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || fail_syntax(r, err);
}

/* Accounts for what the current event adds: `cost`, and `height` levels below this one. */
static bool charge(yaml_reader *r, weight cost, unsigned height, flow_error *err)
{
    flow_position position = position_of(r, r->event.start_mark);
    if (r->depth + height > YAML_DEPTH_LIMIT)
        return flow_fail_at(err, position, "nested deeper than the limit of %d levels", YAML_DEPTH_LIMIT);
    if (r->depth + height > r->deepest)
        r->deepest = r->depth + height;
    r->spent.values += cost.values;
    r->spent.bytes += cost.bytes;
    if (r->spent.values <= YAML_VALUE_LIMIT && r->spent.bytes <= YAML_SIZE_LIMIT)
        return true;
    r->splitter.rest = "";
    return flow_fail_at(err, position, "the file, with its aliases expanded, is past the limit of %d values or %d MiB",
        YAML_VALUE_LIMIT, YAML_SIZE_LIMIT >> 20);
}

static bool read_alias(yaml_reader *r, yaml_value *value, flow_error *err)
{
    const anchor **found = tfind(&(anchor){.name = (char *)r->event.data.alias.anchor}, &r->anchors, compare_anchors);
    if (!found)
        return flow_fail_at(err, value->position, "this alias has no complete anchor before it in its document");
    *value = *(*found)->value;
    return charge(r, (*found)->weight, (*found)->height, err);
}

static bool read_scalar(yaml_reader *r, yaml_value *value, flow_error *err)
{
    const char *tag = (const char *)r->event.data.scalar.tag;
    size_t size = r->event.data.scalar.length;
    bool typed =
        text_among(tag, TEXTS(YAML_NULL_TAG, YAML_BOOL_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, "tag:yaml.org,2002:merge"));
    if (tag && !typed && !text_among(tag, TEXTS("!", YAML_STR_TAG, YAML_TIMESTAMP_TAG)))
        return flow_fail_at(err, value->position, "this tag is not supported; quote a text that starts with \"!\"");
    value->text = flow_copy(r->arena, r->event.data.scalar.value, size);
    value->plain = tag ? typed : r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (strlen(value->text) != size)
        return flow_fail_at(err, value->position, "a text cannot hold a NUL character");
    return charge(r, (weight){1, size}, 0, err);
}

static bool read_value(yaml_reader *r, yaml_value *value, flow_error *err);

static yaml_value *read_new(yaml_reader *r, flow_error *err)
{
    yaml_value *value = FLOW_NEW(r->arena, yaml_value, 1);
    return read_value(r, value, err) ? value : NULL;
}

static void append(collection *parent, yaml_value *value)
{
    *parent->end = value;
    parent->end = &value->next;
}

/* Adds the members that the mapping does not have yet. */
static bool merge_mapping(yaml_reader *r, collection *mapping, const yaml_value *other, flow_error *err)
{
    if (other->kind != YAML_MAPPING)
        return flow_fail_at(err, other->position, "\"<<\" takes a mapping or a list of mappings");
    YAML_EACH (member, other) {
        if (tfind(member, &mapping->keys, compare_keys))
            continue;
        find_or_add(member, &mapping->keys, compare_keys);
        yaml_value *copy = FLOW_NEW(r->arena, yaml_value, 1);
        *copy = *member;
        copy->next = NULL;
        append(mapping, copy);
        if (!charge(r, (weight){1, 0}, 0, err))
            return false;
    }
    return true;
}

static bool merge(yaml_reader *r, collection *mapping, const yaml_value *merged, flow_error *err)
{
    if (merged->kind != YAML_SEQUENCE)
        return merge_mapping(r, mapping, merged, err);
    YAML_EACH (other, merged)
        if (!merge_mapping(r, mapping, other, err))
            return false;
    return true;
}

/* The value of a merge key goes to `merges`. */
static bool read_member(yaml_reader *r, collection *mapping, collection *merges, flow_error *err)
{
    flow_position position = position_of(r, r->event.start_mark);
    /* To save memory, only a key's text is kept, unless it has an anchor that an alias may refer to. */
    bool fleeting = r->event.type == YAML_SCALAR_EVENT && !r->event.data.scalar.anchor;
    yaml_value *key = fleeting ? &(yaml_value){0} : FLOW_NEW(r->arena, yaml_value, 1);
    if (!read_value(r, key, err))
        return false;
    if (key->kind != YAML_SCALAR)
        return flow_fail_at(err, position, "a key must be a text; is this a template's placeholder?");
    bool merging = key->plain && text_equal(key->text, "<<");
    yaml_value *value = advance(r, err) ? read_new(r, err) : NULL;
    if (!value)
        return false;
    value->key = key->text;
    value->key_position = position;
    const yaml_value *first = *find_or_add(value, &mapping->keys, compare_keys);
    if (merging || first == value)
        append(merging ? merges : mapping, value);
    else if (!json_equal(yaml_to_json(r->arena, first), yaml_to_json(r->arena, value)))
        return flow_fail_at(err, position, "the key \"%.100s\" appears twice, with another value on line %u", key->text,
            first->key_position.line);
    return true;
}

static bool read_members(yaml_reader *r, collection *mapping, flow_error *err)
{
    const yaml_value *merged = NULL;
    collection merges = {.end = &merged};
    bool ok = advance(r, err);
    while (ok && r->event.type != YAML_MAPPING_END_EVENT)
        ok = read_member(r, mapping, &merges, err) && advance(r, err);
    for (; ok && merged; merged = merged->next)
        ok = merge(r, mapping, merged, err);
    tdestroy(mapping->keys, keep);
    return ok;
}

static bool read_items(yaml_reader *r, collection *sequence, flow_error *err)
{
    while (advance(r, err)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        yaml_value *item = read_new(r, err);
        if (!item)
            return false;
        append(sequence, item);
    }
    return false;
}

static bool read_collection(yaml_reader *r, yaml_value *value, flow_error *err)
{
    value->kind = r->event.type == YAML_MAPPING_START_EVENT ? YAML_MAPPING : YAML_SEQUENCE;
    if (!charge(r, (weight){1, 0}, 1, err))
        return false;
    collection children = {.end = &value->first};
    r->depth++;
    bool ok = value->kind == YAML_MAPPING ? read_members(r, &children, err) : read_items(r, &children, err);
    r->depth--;
    return ok;
}

static bool read_content(yaml_reader *r, yaml_value *value, flow_error *err)
{
    return r->event.type == YAML_SCALAR_EVENT ? read_scalar(r, value, err) : read_collection(r, value, err);
}

/* The anchor is known only once its value is complete, so no value can contain itself. */
static bool read_anchored(yaml_reader *r, yaml_value *value, const char *name, flow_error *err)
{
    anchor *entry = FLOW_NEW(r->arena, anchor, 1);
    entry->name = flow_copy(r->arena, name, strlen(name));
    weight before = r->spent;
    unsigned deepest = r->deepest;
    r->deepest = r->depth;
    if (!read_content(r, value, err) || !charge(r, (weight){1, 0}, 0, err))
        return false;
    entry->value = value;
    entry->weight = (weight){r->spent.values - before.values, r->spent.bytes - before.bytes};
    entry->height = r->deepest - r->depth;
    r->deepest = r->deepest > deepest ? r->deepest : deepest;
    *find_or_add(entry, &r->anchors, compare_anchors) = entry;
    return true;
}

static const char *anchor_name(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    bool mapping = event->type == YAML_MAPPING_START_EVENT;
    return (const char *)(mapping ? event->data.mapping_start.anchor : event->data.sequence_start.anchor);
}

/* Reads the value that starts at the current event, and stops at its last. */
static bool read_value(yaml_reader *r, yaml_value *value, flow_error *err)
{
    value->position = position_of(r, r->event.start_mark);
    if (r->event.type == YAML_ALIAS_EVENT) {
        bool ok = read_alias(r, value, err);
        value->key = NULL;
        value->next = NULL;
        return ok;
    }
    const char *name = anchor_name(&r->event);
    return name ? read_anchored(r, value, name, err) : read_content(r, value, err);
}

static void close_piece(void *reader)
{
    yaml_reader *r = reader;
    if (!r->open)
        return;
    yaml_event_delete(&r->event);
    yaml_parser_delete(&r->parser);
    tdestroy(r->anchors, keep);
    r->anchors = NULL;
    r->open = false;
}

static bool open_piece(yaml_reader *r, flow_error *err)
{
    r->piece = yaml_split(r->arena, &r->splitter);
    if (++r->documents > YAML_DOCUMENT_LIMIT) {
        r->splitter.rest = "";
        return flow_fail_at(
            err, position_of(r, (yaml_mark_t){0}), "more documents than the limit of %d", YAML_DOCUMENT_LIMIT);
    }
    if (!yaml_parser_initialize(&r->parser))
        flow_out_of_memory();
    yaml_parser_set_input_string(&r->parser, (const unsigned char *)r->piece.text, r->piece.size);
    r->open = true;
    return advance(r, err);
}

/* Reads a document, or closes the piece if it has no more. Looks one event past the document, because text after its
 * end is its fault. */
static bool read_document(yaml_reader *r, yaml_value **document, flow_error *err)
{
    if (!r->open && !(open_piece(r, err) && advance(r, err)))
        return false;
    if (r->event.type == YAML_STREAM_END_EVENT) {
        close_piece(r);
        return true;
    }
    *document = advance(r, err) ? read_new(r, err) : NULL;
    return *document && advance(r, err) && advance(r, err);
}

yaml_reader *yaml_reader_new(flow_arena *arena, const flow_source *source)
{
    flow_source *without_text = FLOW_NEW(arena, flow_source, 1);
    without_text->name = source->name;
    yaml_reader *r = FLOW_NEW(arena, yaml_reader, 1);
    *r = (yaml_reader){
        .arena = arena, .source = source, .source_without_text = without_text, .splitter.rest = source->text};
    flow_defer(arena, close_piece, r);
    return r;
}

bool yaml_next(yaml_reader *reader, const yaml_value **document, flow_error *err)
{
    for (*document = NULL; !*document && (reader->open || *reader->splitter.rest);) {
        yaml_value *value = NULL;
        if (!read_document(reader, &value, err)) {
            close_piece(reader);
            return false;
        }
        *document = value && !yaml_is_null(value) ? value : NULL;
    }
    return true;
}

static bool visit_piece(yaml_reader *r, yaml_visitor *visit, void *user, flow_error *err)
{
    bool ok = true;
    do {
        yaml_value *document = NULL;
        ok = read_document(r, &document, err) &&
             (!document || yaml_is_null(document) || visit(r->arena, user, document, err));
    } while (ok && r->open);
    close_piece(r);
    return ok;
}

bool yaml_each(const flow_source *source, yaml_visitor *visit, void *user, flow_error *err)
{
    flow_arena *lasting = flow_arena_new();
    yaml_reader *r = yaml_reader_new(lasting, source);
    bool ok = true;
    while (ok && *r->splitter.rest) {
        r->arena = flow_arena_new();
        ok = visit_piece(r, visit, user, err);
        flow_arena_free(r->arena);
    }
    flow_arena_free(lasting);
    return ok;
}

const yaml_value *yaml_read(flow_arena *arena, const flow_source *source, flow_error *err)
{
    yaml_reader *reader = yaml_reader_new(arena, source);
    yaml_value *documents = FLOW_NEW(arena, yaml_value, 1);
    *documents = (yaml_value){.kind = YAML_SEQUENCE, .position = {reader->source_without_text, 1, 1}};
    collection all = {.end = &documents->first};
    for (const yaml_value *document = NULL; yaml_next(reader, &document, err); append(&all, (yaml_value *)document))
        if (!document)
            return documents;
    return NULL;
}

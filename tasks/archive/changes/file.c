/* The content is one protocol buffer: the index as JSON in field 1, and then an event in each field 2. */
#include "tasks/archive/changes/file.h"

#include "tasks/archive/archive.h"
#include "tasks/archive/packing.h"
#include "tasks/base/text.h"

#include <inttypes.h>

enum { FIELD_INDEX = 1, FIELD_EVENT = 2, MAX_INDEX = 64 << 10, PIECE_SIZE = 128 << 10 };

bool changes_label_valid(const changes_label *label)
{
    return archive_label_valid(&(archive_label){label->namespace, label->name, label->id, label->time, "changes"}) &&
           label->after > 0 && label->after < label->time && label->base > 0 && label->first > 0 &&
           label->first <= label->last;
}

static cJSON *index_of(flow_arena *arena, const changes_label *label)
{
    return JSON(arena, OBJ("shoot", STR("namespace", label->namespace), STR("name", label->name)), STR("id", label->id),
        STR("time", text_timestamp(arena, label->time, 3)), STR("after", text_timestamp(arena, label->after, 3)),
        STR("base", text_timestamp(arena, label->base, 3)), INT("first", label->first), INT("last", label->last));
}

typedef struct {
    const changes_label *label;
    int64_t reached; /* the revision of the last event; 0 before the first */
    int64_t size;
} progress;

static bool advance(progress *so_far, const change_event *event, flow_error_kind kind, flow_error *err)
{
    int64_t next = so_far->reached ? so_far->reached + 1 : so_far->label->first;
    if ((event->revision != next && event->revision != so_far->reached) || event->revision > so_far->label->last)
        return flow_fail(err, kind, "revision %" PRId64 " stands where %" PRId64 " should", event->revision, next);
    so_far->reached = event->revision;
    so_far->size += (int64_t)event->message.size;
    return (event->message.size <= CHANGES_MAX_EVENT && so_far->size <= CHANGES_MAX_SIZE) ||
           flow_fail(err, kind, "the events are beyond the limit of 16 MiB each and 64 GiB in all");
}

static bool check_end(const progress *so_far, flow_error_kind kind, flow_error *err)
{
    return so_far->reached == so_far->label->last ||
           flow_fail(err, kind, "the events end before revision %" PRId64, so_far->label->last);
}

struct changes_writer {
    changes_label label;
    progress so_far;
    archive_packer *packer;
    flow_buffer field;
};

static bool write_field(changes_writer *writer, uint64_t number, byte_span bytes, flow_error *err)
{
    writer->field.size = 0;
    protobuf_add_bytes(&writer->field, number, bytes);
    return packer_write(writer->packer, writer->field.text, writer->field.size, err);
}

changes_writer *changes_writer_new(
    flow_arena *arena, const changes_label *label, age_keys recipients, age_sink sink, flow_error *err)
{
    changes_writer *writer = FLOW_NEW(arena, changes_writer, 1);
    *writer =
        (changes_writer){*label, {.label = &writer->label}, packer_new(arena, recipients, sink, err), {.arena = arena}};
    const char *index =
        json_print(arena, JSON(arena, INT("format", CHANGES_FORMAT), STR("writer", "flowrun " FLOWRUN_VERSION),
                              SPLICE(index_of(arena, label))));
    byte_span bytes = {(const unsigned char *)index, strlen(index)};
    return writer->packer && write_field(writer, FIELD_INDEX, bytes, err) ? writer : NULL;
}

bool changes_write(void *user, const change_event *event, flow_error *err)
{
    changes_writer *writer = user;
    return advance(&writer->so_far, event, FLOW_TRANSIENT, err) &&
           write_field(writer, FIELD_EVENT, event->message, err);
}

bool changes_writer_finish(changes_writer *writer, flow_error *err)
{
    return check_end(&writer->so_far, FLOW_TRANSIENT, err) && packer_finish(writer->packer, err);
}

typedef struct {
    archive_unpacker *unpacker;
    flow_buffer window;
    size_t taken; /* of the window */
} field_reader;

/* The field lasts until the next call. Its number is 0 at the proven end of the file. */
static bool next_field(field_reader *reader, protobuf_field *field, flow_error *err)
{
    flow_buffer *window = &reader->window;
    for (size_t more = 1; more; window->size += more) {
        byte_span rest = {(const unsigned char *)window->text + reader->taken, window->size - reader->taken};
        if (protobuf_next(&rest, field) && field->number) {
            reader->taken = window->size - rest.size;
            return true;
        }
        window->size -= reader->taken;
        memmove(window->text, window->text + reader->taken, window->size);
        reader->taken = 0;
        if (window->size > CHANGES_MAX_EVENT + PIECE_SIZE)
            break;
        flow_reserve(window, PIECE_SIZE);
        if (!unpacker_read(reader->unpacker, window->text + window->size, PIECE_SIZE, &more, err))
            return false;
    }
    field->number = 0;
    return !window->size || flow_fail(err, FLOW_INVALID, "it is no change file, or an event is cut short");
}

static bool check_index(flow_arena *arena, protobuf_field field, const changes_label *label, flow_error *err)
{
    bool fits = field.number == FIELD_INDEX && field.bytes.size && field.bytes.size <= MAX_INDEX;
    const cJSON *index = fits ? json_parse(arena, (const char *)field.bytes.data, field.bytes.size) : NULL;
    int64_t format = JSON_INTEGER(index, "format");
    if (format > CHANGES_FORMAT)
        return flow_fail(
            err, FLOW_INVALID, "it was written by a newer flowrun (format %" PRId64 "); use that one", format);
    if (format < 1)
        return flow_fail(err, FLOW_INVALID, "it is no change file: it has no index");
    JSON_EACH (member, index_of(arena, label)) {
        if (!json_equal(member, JSON_AT(index, member->string)))
            return flow_fail(err, FLOW_INVALID, "it was renamed: its index has another `%s`", member->string);
    }
    return true;
}

static bool read_events(flow_attempt *at, field_reader *reader, const changes_label *label, change_visit *visit,
    void *user, flow_error *err)
{
    progress so_far = {.label = label};
    for (protobuf_field field; flow_alive(at, err) && next_field(reader, &field, err);) {
        change_event event;
        if (!field.number)
            return check_end(&so_far, FLOW_INVALID, err);
        if (field.number != FIELD_EVENT || !change_event_read(field.bytes, &event))
            return flow_fail(err, FLOW_INVALID, "it holds something other than an event of etcd");
        if (!advance(&so_far, &event, FLOW_INVALID, err) || !visit(user, &event, err))
            return false;
    }
    return false;
}

bool changes_read(flow_attempt *at, const age_file *file, const changes_label *label, change_visit *visit, void *user,
    flow_error *err)
{
    flow_arena *scratch = flow_arena_new();
    field_reader reader = {unpacker_new(scratch, file), .window = {.arena = scratch}};
    flow_reserve(&reader.window, PIECE_SIZE);
    protobuf_field index = {0};
    bool sound = next_field(&reader, &index, err) && check_index(scratch, index, label, err) &&
                 read_events(at, &reader, label, visit, user, err);
    flow_arena_free(scratch);
    return sound;
}

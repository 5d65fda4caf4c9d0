/* Change files: their format, which of them a restore chooses, and what a collection does next. */
#include "tasks/archive/changes/chain.h"
#include "tasks/archive/choice.h"
#include "tasks/archive/prune.h"
#include "tasks/base/text.h"
#include "tasks/components/etcd/watch.h"
#include "tasks/operations/changes/next.h"
#include "tests/unit/archives.h"

#define AT(seconds) ((flow_time)(1800000000 + (seconds)) * FLOW_SECOND)

static byte_span span_of(flow_buffer buffer)
{
    return (byte_span){(const unsigned char *)buffer.text, buffer.size};
}

static change_event put_at(flow_arena *arena, int64_t revision)
{
    flow_buffer entry = {.arena = arena}, message = {.arena = arena};
    protobuf_add_bytes(&entry, 1, (byte_span){(const unsigned char *)"key", 3});
    protobuf_add_integer(&entry, 3, (uint64_t)revision);
    protobuf_add_bytes(&message, 2, span_of(entry));
    change_event event;
    assert_true(change_event_read(span_of(message), &event));
    return event;
}

static bool count_event(void *count, const change_event *event, flow_error *err)
{
    (void)event, (void)err;
    ++*(int *)count;
    return true;
}

static const changes_label five_to_seven = {"g", "a", "x", AT(60), AT(0), AT(0), 5, 7};

/* The revisions end with 0. */
static bool write_events(flow_arena *arena, const int64_t *revisions, flow_buffer *file, flow_error *err)
{
    *file = (flow_buffer){.arena = arena};
    changes_writer *writer =
        changes_writer_new(arena, &five_to_seven, test_recipients(arena), (age_sink){append_to_buffer, file}, err);
    for (; *revisions; revisions++) {
        change_event event = put_at(arena, *revisions);
        if (!changes_write(writer, &event, err))
            return false;
    }
    return changes_writer_finish(writer, err);
}

static const char *read_error(flow_arena *arena, flow_buffer bytes, const changes_label *label, int *count)
{
    flow_error err;
    age_file file;
    assert_true(age_open(descriptor_of(arena, bytes), test_identities(arena), &file, &err));
    if (changes_read(flow_attempt_new(arena, NULL, FLOW_NEVER, NULL), &file, label, count_event, count, &err))
        return NULL;
    assert_int_equal(err.kind, FLOW_INVALID);
    return text_copy(arena, err.message);
}

static void only_consecutive_revisions_are_written(void **state)
{
    const int64_t broken[][5] = {{6, 7}, {5, 7}, {5, 6}, {5, 6, 5, 7}, {5, 6, 7, 8}, {4, 5, 6, 7}, {0}};
    flow_buffer file;
    int count = 0;
    for (size_t i = 0; i < sizeof broken / sizeof *broken; i++)
        assert_false(write_events(*state, broken[i], &file, &(flow_error){0}));
    assert_true(write_events(*state, (const int64_t[]){5, 6, 6, 7, 0}, &file, &(flow_error){0}));
    assert_null(read_error(*state, file, &five_to_seven, &count));
    assert_int_equal(count, 4);
}

static void a_file_that_the_standard_tools_have_altered_is_refused(void **state)
{
    flow_arena *arena = *state;
    const char *folder = scratch_folder(arena);
    flow_buffer file;
    assert_true(write_events(arena, (const int64_t[]){5, 6, 7, 0}, &file, &(flow_error){0}));
    save(arena, folder, "file", file);
    shell(arena, folder, "echo " TEST_IDENTITY " >key && age -d -i key file | zstd -d >plain");
    const char *const cases[][2] = {{"cat plain", NULL}, {"head -c -11 plain", "end before revision 7"},
        {"head -c -1 plain", "cut short"}, {"(head -c -22 plain; tail -c 11 plain)", "7 stands where 6 should"},
        {"sed s/format.:1/format\\\":2/ plain", "newer flowrun"}, {"sed s/last.:7/last\\\":8/ plain", "renamed"},
        {"true", "no index"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        flow_buffer altered =
            shell(arena, folder, flow_format(arena, "%s | zstd | age -r " TEST_RECIPIENT, cases[i][0]));
        const char *error = read_error(arena, altered, &five_to_seven, &(int){0});
        if (cases[i][1])
            assert_contains(error, cases[i][1]);
        else
            assert_null(error);
    }
}

static etcd_watch after_reply(flow_arena *arena, etcd_watch watch, int64_t revision, bool is_fragment)
{
    flow_buffer reply = {.arena = arena};
    protobuf_add_integer(&reply, 7, is_fragment);
    protobuf_add_bytes(&reply, 11, put_at(arena, revision).message);
    assert_true(etcd_watch_take(&watch, span_of(reply), &(flow_error){0}));
    return watch;
}

static void a_watch_ends_only_with_the_whole_of_its_last_revision(void **state)
{
    int count = 0;
    const etcd_watch watch = {5, 6, count_event, .user = &count};
    assert_false(after_reply(*state, watch, 5, false).complete);
    assert_false(after_reply(*state, watch, 6, true).complete);
    assert_true(after_reply(*state, watch, 6, false).complete);
    assert_true(after_reply(*state, watch, 7, true).complete);
    assert_int_equal(count, 3);
}

typedef struct {
    archive_catalog backups;
    changes_catalog changes;
} stored;

/* Backups are at seconds, and a change file is {time, after, base, first, last}. Both lists end with 0. */
static stored store_of(flow_arena *arena, const int *backups, const int (*files)[5])
{
    store_object objects[16];
    size_t count = 0;
    archive_label label = {"g", "a", "x", .reason = ARCHIVE_SCHEDULED};
    for (; *backups; backups++) {
        label.time = AT(*backups);
        objects[count++] = (store_object){archive_key(arena, &label), 1};
    }
    for (; (*files)[0]; files++) {
        const int *f = *files;
        changes_label file = {"g", "a", "x", AT(f[0]), AT(f[1]), AT(f[2]), f[3], f[4]};
        objects[count++] = (store_object){changes_key(arena, &file), 1};
    }
    return (stored){archive_catalog_of(arena, objects, count), changes_catalog_of(arena, &label, objects, count)};
}

#define STORE(backups, ...) store_of(*state, backups, (const int[][5]){__VA_ARGS__, {0}})
#define BACKUPS(...) ((const int[]){__VA_ARGS__, 0})

/* "BACKUP+FILE" in seconds, or the refusal. */
static const char *chosen(flow_arena *arena, stored store, int second)
{
    changes_choice choice;
    flow_error err;
    const archive_entry *newest = archive_choose(store.backups, NULL, AT(second));
    if (!changes_choose(arena, store.backups, store.changes, newest, AT(second), AT(1000), &choice, &err))
        return text_copy(arena, err.message);
    return flow_format(arena, "%d+%d", (int)((choice.backup->label.time - AT(0)) / FLOW_SECOND),
        choice.end ? (int)((choice.end->label.time - AT(0)) / FLOW_SECOND) : 0);
}

static void a_time_takes_the_file_that_holds_it_and_the_last_backup_before(void **state)
{
    stored store =
        STORE(BACKUPS(1, 100, 190), {160, 100, 100, 11, 20}, {220, 160, 190, 21, 30}, {280, 220, 190, 31, 40});
    assert_string_equal(chosen(*state, store, 50), "1+0");
    assert_string_equal(chosen(*state, store, 100), "100+0");
    assert_string_equal(chosen(*state, store, 160), "100+160");
    assert_string_equal(chosen(*state, store, 170), "100+220");
    assert_string_equal(chosen(*state, store, 200), "190+220");
    assert_string_equal(chosen(*state, store, 900), "190+280");
    assert_int_equal(changes_reach(store.changes, &store.backups.entries[0].label), 0);
    assert_int_equal(changes_reach(store.changes, &store.backups.entries[1].label), AT(280));
    assert_int_equal(changes_horizon(store.changes, AT(170)), AT(100));
    assert_int_equal(changes_horizon(store.changes, AT(230)), AT(190));
    assert_int_equal(changes_horizon(store.changes, AT(300)), AT(300));
}

static void an_earlier_backup_serves_for_one_that_is_gone(void **state)
{
    stored store = STORE(BACKUPS(100), {160, 100, 100, 11, 20}, {220, 160, 190, 21, 30});
    assert_string_equal(chosen(*state, store, 900), "100+220");
}

static void a_gap_and_a_missing_file_are_refused(void **state)
{
    stored gap = STORE(BACKUPS(100, 300), {160, 100, 100, 11, 20}, {360, 300, 300, 91, 99});
    assert_string_equal(chosen(*state, gap, 162), "100+160");
    assert_contains(chosen(*state, gap, 163), "are 2027-01-15T08:02:40.000Z and 2027-01-15T08:05:00.000Z");
    assert_int_equal(changes_reach(gap.changes, &gap.backups.entries[0].label), AT(160));

    stored holed = STORE(BACKUPS(100), {160, 100, 100, 11, 20}, {280, 220, 100, 31, 40});
    assert_contains(chosen(*state, holed, 250), "is missing; `--at 2027-01-15T08:02:40.000Z`");
    assert_contains(chosen(*state, holed, 900), "is missing");
}

/* "FIRST to LAST" in seconds, of the files between a store's last two backups. */
static const char *between(flow_arena *arena, stored store)
{
    const archive_entry *newer = &store.backups.entries[store.backups.count - 1];
    changes_span span = changes_between(store.changes, &newer[-1].label, newer->label.time);
    return span.last ? flow_format(arena, "%d to %d", (int)((span.first->label.time - AT(0)) / FLOW_SECOND),
                           (int)((span.last->label.time - AT(0)) / FLOW_SECOND))
                     : "none";
}

static void only_unbroken_files_of_one_history_lie_between_two_backups(void **state)
{
    stored whole = STORE(BACKUPS(1, 200, 300), {100, 1, 1, 1, 9}, {160, 100, 1, 10, 19}, {220, 160, 200, 20, 29},
        {340, 220, 300, 30, 39}, {400, 340, 300, 40, 49});
    assert_string_equal(between(*state, whole), "160 to 340");
    stored not_yet = STORE(BACKUPS(200, 300), {220, 200, 200, 20, 29}, {310, 220, 200, 30, 39});
    assert_string_equal(between(*state, not_yet), "none");
    stored gap = STORE(BACKUPS(200, 300), {220, 200, 200, 20, 29}, {340, 300, 300, 30, 39});
    assert_string_equal(between(*state, gap), "none");
    stored holed = STORE(BACKUPS(200, 300), {280, 220, 200, 30, 39}, {340, 280, 300, 40, 49});
    assert_string_equal(between(*state, holed), "none");
    stored put_back = STORE(BACKUPS(1, 200, 300), {160, 1, 1, 1, 9}, {220, 160, 200, 10, 19}, {340, 160, 300, 10, 29});
    assert_string_equal(between(*state, put_back), "none");
}

/* The seed is put back to second 160, and etcd gives the same revisions to other writes. */
static void two_histories_are_never_mixed(void **state)
{
    stored store = STORE(BACKUPS(100, 230), {160, 100, 100, 11, 20}, {220, 160, 100, 21, 30}, {280, 220, 230, 31, 40},
        {400, 160, 100, 21, 35}, {460, 400, 100, 36, 50});
    assert_string_equal(chosen(*state, store, 250), "230+280");
    assert_string_equal(chosen(*state, store, 900), "100+460");
    assert_ptr_equal(store.changes.entries[4].previous->previous, &store.changes.entries[0]);
}

static void a_collection_goes_on_only_from_what_fits(void **state)
{
    (void)state;
    const backup_digests present = {"keys", "state"};
    const change_cursor cursor = {AT(60), 200, .data_digest = "keys"};
    last_backup last = {.label.time = AT(0), .revision = 100, .digests = present};
    changes_point starts[2];
    assert_int_equal(changes_starts(&cursor, &last, present, (changes_point){AT(120), 300}, starts), 2);
    assert_true(starts[0].revision == 200 && starts[1].revision == 100);
    assert_int_equal(changes_starts(&cursor, &last, present, (changes_point){AT(120), 20200}, starts), 1);
    assert_int_equal(changes_starts(&cursor, &last, present, (changes_point){AT(120), 20201}, starts), 0);
    assert_int_equal(changes_starts(&cursor, &last, present, (changes_point){AT(120), 99}, starts), 0);
    assert_int_equal(changes_starts(&cursor, &last, present, (changes_point){AT(-9000), 300}, starts), 0);
    const backup_digests rotated = {"other keys", "state"};
    assert_int_equal(changes_starts(&cursor, &last, rotated, (changes_point){AT(120), 300}, starts), 0);

    const change_cursor gap = {.time = AT(60)};
    assert_false(changes_need_backup(&cursor, &last, present));
    assert_true(changes_need_backup(&cursor, &last, rotated));
    assert_true(changes_need_backup(&cursor, &last, (backup_digests){"keys", "other state"}));
    assert_true(changes_need_backup(&gap, &last, present));
    last.label.time = AT(61);
    assert_false(changes_need_backup(&gap, &last, present));
}

static void only_an_id_that_ends_with_a_deletion_is_pruned(void **state)
{
#define LIVING "g/a/20260101t000000000-living/"
#define ENDED "g/a/20260101t000000000-ended0/"
    const store_object objects[] = {{LIVING "20260102T000000.000Z-deletion.tar.zst.age", 1},
        {LIVING "20260102T000000.000Z.deleted-20260102T000001.000Z", 0},
        {LIVING "20260103T000000.000Z-manual.tar.zst.age", 1}, {ENDED "20260104T000000.000Z-manual.tar.zst.age", 1},
        {ENDED "20260105T000000.000Z-deletion.tar.zst.age", 1},
        {ENDED "20260105T000000.000Z.deleted-20260105T000001.000Z", 0},
        {"g/a/shared/20260106T000000.000Z-deletion.tar.zst.age", 1},
        {"g/a/shared/20260106T000000.000Z.deleted-20260106T000001.000Z", 0}};
    archive_catalog shoot = archive_catalog_of(*state, objects, sizeof objects / sizeof *objects);
    archive_catalog deleted = archive_of_deleted(*state, shoot, false);
    assert_true(deleted.count == 2 && text_starts(deleted.entries[0].key, ENDED));
    assert_int_equal(archive_of_deleted(*state, shoot, true).count, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(only_consecutive_revisions_are_written),
        ARENA_TEST(a_file_that_the_standard_tools_have_altered_is_refused),
        ARENA_TEST(a_watch_ends_only_with_the_whole_of_its_last_revision),
        ARENA_TEST(a_time_takes_the_file_that_holds_it_and_the_last_backup_before),
        ARENA_TEST(an_earlier_backup_serves_for_one_that_is_gone),
        ARENA_TEST(a_gap_and_a_missing_file_are_refused),
        ARENA_TEST(only_unbroken_files_of_one_history_lie_between_two_backups),
        ARENA_TEST(two_histories_are_never_mixed),
        ARENA_TEST(a_collection_goes_on_only_from_what_fits),
        ARENA_TEST(only_an_id_that_ends_with_a_deletion_is_pruned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

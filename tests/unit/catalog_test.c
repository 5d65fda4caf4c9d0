/* The names in a store, which backup a restore chooses, and retention. */
#include "tasks/archive/choice.h"
#include "tasks/archive/retention.h"
#include "tasks/base/text.h"
#include "tests/unit/archives.h"

#define DAY (24 * FLOW_HOUR)

static flow_time time_of(const char *text)
{
    flow_time time = 0;
    assert_true(text_parse_timestamp(text, &time));
    return time;
}

static void names_tell_shoots_times_and_deletions(void **state)
{
    const store_object objects[] = {{"g/b/new/20260105T000000.000Z-restore.tar.zst.age", 4},
        {"g/b/old/20260101T000000.000Z-deletion.tar.zst.age", 2},
        {"g/b/old/20260101T000000.000Z.deleted-20260101T000001.000Z", 0},
        {"g/b/new/20260103T000000.000Z-scheduled.tar.zst.age", 3},
        {"g/a/x/20260102T000000.000Z.deleted-20260109T000000.000Z", 0},
        {"g/a/x/20260102T000000.000Z-hibernation.tar.zst.age", 1},
        /* None of these is a backup, or the mark of one. */
        {"g/b/new/20260106T000000.000Z.deleted-20260106T000001.000Z", 0}, {"README", 0}, {"g/b/new/", 0},
        {"g/b/new/20260230T000000.000Z-manual.tar.zst.age", 0}, {"g/b/new/20260107T000000.000Z-.tar.zst.age", 0},
        {"g/b/new/20260107T000000.000Z-manual.tar.zst.age.x.partial", 0},
        {"g/../new/20260107T000000.000Z-manual.tar.zst.age", 0},
        {"g/b/new/x/20260107T000000.000Z-manual.tar.zst.age", 0},
        {"g/b/new/20260107T240000.000Z-manual.tar.zst.age", 0}, {"g/b/new/20260107T006000.000Z-manual.tar.zst.age", 0},
        {"g/b/new/20260107T000060.000Z-manual.tar.zst.age", 0}, {"g/b/new/20261307T000000.000Z-manual.tar.zst.age", 0},
        {"g/b/new/19690107T000000.000Z-manual.tar.zst.age", 0}, {"g/b/new/2026010", 0},
        {"g/b/new/99990107T000000.000Z-manual.tar.zst.age", 0}};
    archive_catalog catalog = archive_catalog_of(*state, objects, sizeof objects / sizeof *objects);
    assert_int_equal(catalog.count, 4);
    for (size_t i = 0; i < catalog.count; i++)
        assert_int_equal(catalog.entries[i].size, i + 1);

    archive_catalog a = archive_shoot_at(catalog, 0);
    archive_catalog b = archive_shoot_at(catalog, a.count);
    assert_true(a.count == 1 && archive_shoot_deleted(a, FLOW_NEVER));
    assert_true(b.count == 3 && !archive_shoot_deleted(b, FLOW_NEVER));
    assert_int_equal(archive_choose(b, NULL, FLOW_NEVER)->size, 3);
    assert_int_equal(archive_choose(b, NULL, time_of("2026-01-03T00:00:00Z"))->size, 3);
    assert_int_equal(archive_choose(b, NULL, time_of("2026-01-02T23:59:59Z"))->size, 2);
    assert_null(archive_choose(b, NULL, time_of("2025-12-31T00:00:00Z")));
}

/* Adds a backup to a catalog that has room for it, and removes what then expires. */
static void take(archive_catalog *catalog, flow_time time, const char *id, const char *reason, archive_retention keep)
{
    flow_arena *arena = flow_arena_new();
    archive_label label = {"g", "a", id, time, reason};
    catalog->entries[catalog->count++] = (archive_entry){.label = label};
    archive_catalog expired = archive_expired(arena, *catalog, &label, keep, 0);
    size_t kept = 0;
    for (size_t i = 0, next = 0; i < catalog->count; i++) {
        if (next < expired.count && expired.entries[next].label.time == catalog->entries[i].label.time)
            next++;
        else
            catalog->entries[kept++] = catalog->entries[i];
    }
    catalog->count = kept;
    flow_arena_free(arena);
}

static const char *times_in(flow_arena *arena, archive_catalog catalog)
{
    flow_buffer times = {.arena = arena};
    for (size_t i = 0; i < catalog.count; i++)
        flow_appendf(&times, "%.11s ", text_timestamp(arena, catalog.entries[i].label.time, 0) + 5);
    return times.text;
}

static void a_shoot_that_came_back_was_deleted_in_between(void **state)
{
    const store_object objects[] = {{"g/a/x/20260101T000000.000Z-deletion.tar.zst.age", 1},
        {"g/a/x/20260101T000000.000Z.deleted-20260102T000000.000Z", 0},
        {"g/a/y/20260104T000000.000Z-scheduled.tar.zst.age", 1}};
    archive_catalog shoot = archive_catalog_of(*state, objects, 3);
    assert_false(archive_shoot_deleted(shoot, time_of("2025-12-31T00:00:00Z")));
    assert_false(archive_shoot_deleted(shoot, time_of("2026-01-01T12:00:00Z")));
    assert_true(archive_shoot_deleted(shoot, time_of("2026-01-03T00:00:00Z")));
    assert_false(archive_shoot_deleted(shoot, time_of("2026-01-04T00:00:00Z")));
}

static void retention_thins_out_hours_days_and_weeks(void **state)
{
    archive_catalog catalog = {FLOW_NEW(*state, archive_entry, 20), 0};
    for (flow_time time = time_of("2026-01-01T00:00:00Z"); time <= time_of("2026-01-29T01:00:00Z");
         time += 30 * FLOW_MINUTE)
        take(&catalog, time, "x", ARCHIVE_SCHEDULED, (archive_retention){3, 3, .weekly = 3});
    /* The 18th and the 25th are Sundays. */
    assert_string_equal(
        times_in(*state, catalog), "01-18T23:30 01-25T23:30 01-27T23:30 01-28T23:30 01-29T00:30 01-29T01:00 ");

    take(&catalog, time_of("2026-06-01T00:00:00Z"), "x", ARCHIVE_SCHEDULED, (archive_retention){3, 3, .weekly = 3});
    assert_string_equal(times_in(*state, catalog), "01-25T23:30 01-28T23:30 01-29T00:30 01-29T01:00 06-01T00:00 ");
}

static void retention_spares_what_it_must(void **state)
{
    const archive_retention none = {0};
    archive_catalog catalog = {FLOW_NEW(*state, archive_entry, 20), 0};
    flow_time start = time_of("2026-01-01T00:00:00Z");
    take(&catalog, start, "earlier-shoot", ARCHIVE_SCHEDULED, none);
    take(&catalog, start + 1 * FLOW_HOUR, "x", "unknown", none);
    take(&catalog, start + 2 * FLOW_HOUR, "x", ARCHIVE_BEFORE_UPGRADE, none);
    take(&catalog, start + 3 * FLOW_HOUR, "x", ARCHIVE_BEFORE_RESTORE, none);
    take(&catalog, start + 4 * FLOW_HOUR, "x", ARCHIVE_BEFORE_DELETION, none);
    take(&catalog, start + 5 * FLOW_HOUR, "x", ARCHIVE_HIBERNATION, none);
    catalog.entries[5].deleted = start + 3 * DAY;
    take(&catalog, start + 6 * FLOW_HOUR, "x", ARCHIVE_MANUAL, none);
    take(&catalog, start + 7 * DAY, "x", ARCHIVE_SCHEDULED, none);
    assert_string_equal(times_in(*state, catalog),
        "01-01T00:00 01-01T01:00 01-01T02:00 01-01T03:00 01-01T04:00 01-01T05:00 01-08T00:00 ");
    take(&catalog, start + 9 * DAY, "x", ARCHIVE_SCHEDULED, none);
    assert_string_equal(times_in(*state, catalog), "01-01T00:00 01-01T01:00 01-01T05:00 01-10T00:00 ");

    /* A backup that the listing lacks, and one whose clock was behind, cost no other its place. */
    archive_label unlisted = {"g", "a", "x", start + 99 * DAY, ARCHIVE_MANUAL};
    assert_int_equal(archive_expired(*state, catalog, &unlisted, none, 0).count, 0);
    assert_int_equal(archive_expired(*state, catalog, &catalog.entries[2].label, none, 0).count, 0);

    catalog.count = 0;
    take(&catalog, start, "x", ARCHIVE_SCHEDULED, (archive_retention){.hourly = 1});
    take(&catalog, start + FLOW_MINUTE, "x", ARCHIVE_BEFORE_RESTORE, (archive_retention){.hourly = 1});
    assert_int_equal(catalog.count, 2);
}

static void retention_spares_for_a_week_what_a_restore_found(void **state)
{
    const store_object objects[] = {{"g/a/x/20260101T100000.000Z-hibernation.tar.zst.age", 1},
        {"g/a/x/20260101T102000.000Z-hibernation.tar.zst.age", 1},
        {"g/a/x/20260108T100000.000Z-scheduled.tar.zst.age", 1},
        {"g/a/x/20260108T110000.000Z-scheduled.tar.zst.age", 1}};
    archive_catalog all = archive_catalog_of(*state, objects, 4);
    const archive_retention none = {0};
    flow_time restored = time_of("2026-01-01T10:10:00Z");
    assert_string_equal(
        times_in(*state, archive_expired(*state, all, &all.entries[2].label, none, restored)), "01-01T10:20 ");
    assert_int_equal(archive_expired(*state, all, &all.entries[3].label, none, restored).count, 3);
}

#define CATALOG(arena, ...) catalog_of(arena, TEXTS(__VA_ARGS__))
#define ORIGINAL "20260101t000000000-aaaaaa/"
#define MOVED "20260105t000000000-000000/"

/* From names below the shoot's folder, where that of a backup lacks its suffix. */
static archive_catalog catalog_of(flow_arena *arena, const char *const *names)
{
    flow_buffer objects = {.arena = arena};
    for (const char *const *name = names; *name; name++) {
        store_object object = {flow_format(arena, "g/a/%s%s", *name, text_ends(*name, "Z") ? "" : ARCHIVE_SUFFIX), 1};
        flow_append(&objects, &object, sizeof object);
    }
    return archive_catalog_of(arena, (const store_object *)objects.text, objects.size / sizeof(store_object));
}

static const char *time_chosen(flow_arena *arena, archive_catalog shoot, const char *own_id, const char *until)
{
    const archive_entry *entry = archive_choose(shoot, own_id, until ? time_of(until) : FLOW_NEVER);
    return entry ? flow_copy(arena, text_timestamp(arena, entry->label.time, 0) + 5, 11) : "none";
}

static void an_id_tells_when_it_was_made(void **state)
{
    flow_time now = time_of("2026-01-02T03:04:05.678Z");
    archive_label label = {"g", "a", archive_new_id(*state, now), now + DAY, ARCHIVE_SCHEDULED};
    store_object object = {archive_key(*state, &label), 1};
    archive_catalog catalog = archive_catalog_of(*state, &object, 1);
    assert_true(catalog.count == 1 && catalog.entries[0].id_created == now);
    assert_string_not_equal(label.id, archive_new_id(*state, now));
    assert_int_equal(CATALOG(*state, "2026010203/20260101T000000.000Z-manual").entries[0].id_created, 0);
}

static void the_original_of_a_moved_shoot_does_not_hide_it(void **state)
{
    for (const char *const *id = TEXTS(ORIGINAL, "zzzzzzzzzz/"); *id; id++) {
        archive_catalog shoot = CATALOG(*state, flow_format(*state, "%s20260104T000000.000Z-scheduled", *id),
            (MOVED "20260105T000000.000Z-scheduled"), flow_format(*state, "%s20260106T000000.000Z-deletion", *id),
            flow_format(*state, "%s20260106T000000.000Z.deleted-20260106T000001.000Z", *id));
        const char *original = shoot.entries[0].label.id;
        assert_string_equal(time_chosen(*state, shoot, NULL, NULL), "01-05T00:00");
        assert_false(archive_shoot_deleted(shoot, FLOW_NEVER));
        assert_contains(archive_newer_of_other_id(*state, shoot, &shoot.entries[1], FLOW_NEVER), "-deletion.tar");
        assert_null(archive_newer_of_other_id(*state, shoot, &shoot.entries[1], time_of("2026-01-05T12:00:00Z")));

        assert_string_equal(time_chosen(*state, shoot, NULL, "2026-01-04T12:00:00Z"), "01-04T00:00");
        assert_string_equal(time_chosen(*state, shoot, NULL, "2026-01-06T00:00:00Z"), "01-06T00:00");
        assert_string_equal(time_chosen(*state, shoot, original, NULL), "01-06T00:00");
    }
}

static void a_deleted_copy_does_not_hide_the_original_that_outlives_it(void **state)
{
    archive_catalog shoot =
        CATALOG(*state, MOVED "20260105T000000.000Z-deletion", ORIGINAL "20260105T060000.000Z-scheduled",
            MOVED "20260105T000000.000Z.deleted-20260106T000000.000Z", ORIGINAL "20260107T000000.000Z-scheduled");
    assert_true(archive_shoot_deleted(shoot, time_of("2026-01-06T12:00:00Z")));
    assert_string_equal(time_chosen(*state, shoot, NULL, "2026-01-06T12:00:00Z"), "01-05T00:00");
    assert_false(archive_shoot_deleted(shoot, FLOW_NEVER));
    assert_string_equal(time_chosen(*state, shoot, NULL, NULL), "01-07T00:00");
}

static void every_listed_backup_can_be_chosen_by_its_time(void **state)
{
    archive_catalog shoot = CATALOG(*state, ORIGINAL "20260102T000000.000Z-scheduled",
        ORIGINAL "20260103T000000.123Z-restore", MOVED "20260105T000000.000Z-scheduled");
    const char *new_shoot = shoot.entries[2].label.id;
    assert_string_equal(time_chosen(*state, shoot, new_shoot, "2026-01-04T00:00:00Z"), "01-02T00:00");
    for (size_t i = 0; i < shoot.count; i++)
        assert_ptr_equal(archive_choose(shoot, new_shoot, shoot.entries[i].label.time), &shoot.entries[i]);
}

static void a_backup_from_the_future_is_passed_over_and_named(void **state)
{
    archive_catalog shoot = CATALOG(*state, "20270101t000000000-aaaaaa/20270101T000000.000Z-manual",
        "20270101t000000000-aaaaaa/20260102T000000.000Z-scheduled",
        "20270101t000000000-aaaaaa/20260102T000000.000Z.deleted-20260102T000001.000Z");
    flow_time now = time_of("2026-01-01T23:59:00Z");
    assert_ptr_equal(archive_choose(shoot, NULL, archive_present(now)), &shoot.entries[0]);
    assert_true(archive_shoot_deleted(shoot, archive_present(now)));
    const cJSON *warnings = archive_misdated(*state, shoot, now);
    assert_int_equal(json_count(warnings), 1);
    assert_contains(json_text(json_first(warnings)), "--at 2027-01-01T00:00:00.000Z");
}

static const char *expired_by(flow_arena *arena, archive_catalog catalog, size_t confirmed, archive_retention keep)
{
    return text_or(times_in(arena, archive_expired(arena, catalog, &catalog.entries[confirmed].label, keep, 0)), "");
}

static void retention_keeps_all_that_is_young(void **state)
{
    archive_catalog all = CATALOG(*state, "x/20260101T100000.000Z-scheduled", "x/20260101T102000.000Z-scheduled",
        "x/20260101T104000.000Z-scheduled", "x/20260102T101000.000Z-scheduled");
    const archive_retention keep = {24, 7, 4, DAY};
    assert_string_equal(expired_by(*state, all, 2, keep), "");
    assert_string_equal(expired_by(*state, all, 3, keep), "01-01T10:00 ");
}

static void retention_keeps_a_manual_backup_for_30_days_or_as_it_is_marked(void **state)
{
    archive_catalog all = CATALOG(*state, "x/20260101T000000.000Z-manual", "x/20260101T010000.000Z-manual",
        "x/20260101T010000.000Z.keep-20260103T000000.000Z", "x/20260101T020000.000Z-manual",
        "x/20260101T020000.000Z.keep-20260601T000000.000Z", "x/20260102T000000.000Z-scheduled",
        "x/20260130T230000.000Z-scheduled", "x/20260131T030000.000Z-scheduled");
    const archive_retention none = {0};
    assert_string_equal(expired_by(*state, all, 3, none), "");
    assert_string_equal(expired_by(*state, all, 4, none), "01-01T01:00 01-02T00:00 ");
    assert_string_equal(expired_by(*state, all, 5, none), "01-01T00:00 01-01T01:00 01-02T00:00 01-30T23:00 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(names_tell_shoots_times_and_deletions),
        ARENA_TEST(a_shoot_that_came_back_was_deleted_in_between),
        ARENA_TEST(retention_thins_out_hours_days_and_weeks),
        ARENA_TEST(retention_spares_what_it_must),
        ARENA_TEST(retention_spares_for_a_week_what_a_restore_found),
        ARENA_TEST(an_id_tells_when_it_was_made),
        ARENA_TEST(the_original_of_a_moved_shoot_does_not_hide_it),
        ARENA_TEST(a_deleted_copy_does_not_hide_the_original_that_outlives_it),
        ARENA_TEST(every_listed_backup_can_be_chosen_by_its_time),
        ARENA_TEST(a_backup_from_the_future_is_passed_over_and_named),
        ARENA_TEST(retention_keeps_all_that_is_young),
        ARENA_TEST(retention_keeps_a_manual_backup_for_30_days_or_as_it_is_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

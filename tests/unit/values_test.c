/* Texts, versions, addresses and quantities. */
#include "tests/unit/fixtures.h"

#include "tasks/base/network.h"
#include "tasks/base/quantity.h"
#include "tasks/base/text.h"

#include <ctype.h>

static void base64_and_sha256_match_their_standards(void **state)
{
    size_t size = 0;
    assert_string_equal(text_base64(*state, "fooba", 5), "Zm9vYmE=");
    assert_string_equal(text_unbase64(*state, "Zm9v\r\nYmE=\n", &size), "fooba");
    assert_int_equal(size, 5);
    assert_string_equal(text_unbase64(*state, "", NULL), "");
    for (const char *const *bad = TEXTS("Zm9vYmE", "Zm9v!", "Zg==Zg=="); *bad; bad++)
        assert_null(text_unbase64(*state, *bad, NULL));
    assert_string_equal(
        text_sha256(*state, "abc", 3), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static void random_texts_are_alphanumeric_and_differ(void **state)
{
    const char *text = text_random(*state, 128);
    assert_int_equal(strlen(text), 128);
    for (const char *c = text; *c; c++)
        assert_true(isalnum((unsigned char)*c));
    assert_string_not_equal(text, text_random(*state, 128));
}

static void timestamps_follow_rfc_3339(void **state)
{
    flow_time time = 0;
    assert_true(text_parse_timestamp("2001-09-09T03:46:40.123456+02:00", &time));
    assert_true(time == 1000000000 * FLOW_SECOND + 123456000);
    assert_string_equal(text_timestamp(*state, time, 0), "2001-09-09T01:46:40Z");
    assert_string_equal(text_timestamp(*state, time, 3), "2001-09-09T01:46:40.123Z");
    assert_string_equal(text_timestamp(*state, -1, 9), "1969-12-31T23:59:59.999999999Z");
    for (const char *const *bad =
             TEXTS("", "2001-09-09", "2001-09-09T01:46:40", "2001-13-09T01:46:40Z", "9999-01-01T00:00:00Z");
         *bad; bad++)
        assert_false(text_parse_timestamp(*bad, &time));
}

static void versions_parse_and_compare_by_number(void **state)
{
    version value;
    flow_error err;
    const char *const cases[][2] = {
        {"1.30", "1.30.0"}, {"v1.34.3", "1.34.3"}, {"v1.29.8-gke.1+a", "1.29.8"}, {"1.2.3+k3s1", "1.2.3"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_true(version_parse(cases[i][0], &value, &err));
        assert_string_equal(version_text(*state, value), cases[i][1]);
    }
    for (const char *const *bad = TEXTS("", "1", "1.", "1.x", "1.2.3.4", "1.2.3 ", "-1.2", "1.99999999999", "latest");
         *bad; bad++)
        assert_false(version_parse(*bad, &value, &err));
    assert_true(version_compare((version){1, 9, 9}, (version){1, 10, 0}) < 0);
}

static void constraints_follow_masterminds_semver(void **state)
{
    (void)state;
    const version value = {1, 27, 3};
    bool met = false;
    flow_error err;
    for (const char *const *c =
             TEXTS("1.27.3", "=v1.27.3", "1.27", "1.27.x", "1.*", "*", ">= 1.27", ">=1.27.0-0", "<= 1.27", "> 1.26",
                 ">= 1.26, < 1.28", ">=1.26 <1.28", "~1.27.1", "^1.20", "!= 1.27.2", "1.25 - 1.27", "< 1.20 || 1.27.x");
         *c; c++)
        if (!version_satisfies(value, *c, &met, &err) || !met)
            fail_msg("%s should hold", *c);
    for (const char *const *c = TEXTS("1.27.2", "1.26.x", "> 1.27", "< 1.27", ">= 1.26, < 1.27.3", "~1.26.1", "~1.27.4",
             "^0.27", "^2", "!= 1.27", "1.25 - 1.26", "1.1 || 1.2");
         *c; c++)
        if (!version_satisfies(value, *c, &met, &err) || met)
            fail_msg("%s should not hold", *c);
    for (const char *const *c = TEXTS("", ">=", "1.27,", "1.27 ||", "1 | 2", "1.x.3", ">> 1", "1.2.3.4", "1 - ", "one");
         *c; c++)
        if (version_satisfies(value, *c, &met, &err))
            fail_msg("%s should be malformed", *c);
}

static void ranges_lose_host_bits_and_may_overlap(void **state)
{
    assert_string_equal(network_range(*state, "100.71.2.3/13"), "100.64.0.0/13");
    assert_string_equal(network_range(*state, "FD00:0:0::1/108"), "fd00::/108");
    for (const char *const *bad =
             TEXTS("10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/8,::/0", "10.0.0.0/-8");
         *bad; bad++)
        assert_null(network_range(*state, *bad));
    assert_true(network_overlap("10.0.0.0/8", "10.250.0.0/16") && network_overlap("10.250.0.0/16", "0.0.0.0/0"));
    assert_false(network_overlap("100.64.0.0/13", "100.72.0.0/13") || network_overlap("0.0.0.0/0", "::/0"));
    assert_string_equal(network_address(*state, "10.1.0.9/16", 266), "10.1.1.10");
    assert_string_equal(network_address(*state, "fd00::/108", 1), "fd00::1");
    assert_true(network_is_loopback("127.25.0.1") && network_is_loopback("::1") && !network_is_loopback("10.0.0.1"));
}

static void addresses_split_and_join(void **state)
{
    const char *const cases[][2] = {{"a.example:1", "a.example:1"}, {"a.example", "a.example:443"},
        {"[::1]:8", "[::1]:8"}, {"::1", "[::1]:443"}, {"[::1]", "[::1]:443"}};
    const char *host = NULL;
    flow_error err;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        unsigned port = 443;
        assert_true(network_split(*state, cases[i][0], &host, &port, &err));
        assert_string_equal(network_join(*state, host, port), cases[i][1]);
    }
    for (const char *const *bad =
             TEXTS("", ":1", "a:", "a:0", "a:65536", "[::1", "[a]:1", "a/b", "https://a", "a,b", "u@a");
         *bad; bad++)
        assert_false(network_split(*state, *bad, &host, &(unsigned){443}, &err));
}

static void quantities_compare_by_amount(void **state)
{
    (void)state;
    const char *const same[][2] = {{"1000m", "1"}, {"1024Mi", "1Gi"}, {"0.5Gi", "512Mi"}, {"1e3", "1k"},
        {"25G", "25000M"}, {"0", "0Mi"}, {"1E", "1e18"}, {".1", "100m"}};
    for (size_t i = 0; i < sizeof same / sizeof *same; i++)
        assert_true(quantity_equal(same[i][0], same[i][1]));
    assert_false(quantity_equal("1G", "1Gi") || quantity_equal("1m", "1M") || quantity_equal("-1", "1") ||
                 quantity_equal("x", "x"));
    assert_false(quantity_equal("9007199254740993", "9007199254740992"));
    for (const char *const *bad = TEXTS("", "Gi", "1GB", "1K", "1 ", "1e", "1.2.3", "1gi", "1e9999"); *bad; bad++)
        assert_false(quantity_valid(*bad));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(base64_and_sha256_match_their_standards),
        ARENA_TEST(random_texts_are_alphanumeric_and_differ),
        ARENA_TEST(timestamps_follow_rfc_3339),
        ARENA_TEST(versions_parse_and_compare_by_number),
        ARENA_TEST(constraints_follow_masterminds_semver),
        ARENA_TEST(ranges_lose_host_bits_and_may_overlap),
        ARENA_TEST(addresses_split_and_join),
        ARENA_TEST(quantities_compare_by_amount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

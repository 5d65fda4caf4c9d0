#include "tasks/credentials/keys.h"

#include "tasks/base/text.h"
#include "tasks/input/requested_operations.h"
#include "tasks/pki/pki.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define ANNOTATION_AUTOMATIC "flowrun/completes-automatically"
#define ANNOTATION_PHASE_SINCE "flowrun/rotation-phase-since"
#define ANNOTATION_POPULATED "flowrun/populated"
#define ANNOTATION_SUCCESSOR "flowrun/successor"

static const char *const key_names[] = {KEY_ENCRYPTION, KEY_SERVICE_ACCOUNT, NULL};

/* A generation's Secret is called KEY-NUMBER. 0 for any other Secret. */
static long generation_of(const cJSON *secret, const char *key)
{
    const char *number = text_equal(kube_label(secret, "name"), key) ? strrchr(kube_name(secret), '-') : NULL;
    return number ? strtol(number + 1, NULL, 10) : 0;
}

static cJSON *newest_generation(const cJSON *secrets, const char *key, const cJSON *except)
{
    cJSON *newest = NULL;
    JSON_EACH (secret, secrets) {
        if (secret != except && generation_of(secret, key) > (newest ? generation_of(newest, key) : 0))
            newest = secret;
    }
    return newest;
}

/* The name of the key, or of a generation, that is needed and absent; else NULL. */
static const char *missing_generation(const cJSON *secrets, const char *key)
{
    const cJSON *newest = newest_generation(secrets, key, NULL);
    if (!newest || (rotation_phase_of(newest) == PHASE_PREPARING && !newest_generation(secrets, key, newest)))
        return key;
    return kube_annotation(newest, ANNOTATION_SUCCESSOR);
}

const char *shoot_key_missing(const cJSON *secrets)
{
    const char *missing = NULL;
    for (const char *const *key = key_names; *key && !missing; key++)
        missing = missing_generation(secrets, *key);
    return missing;
}

/* Fills in `*key`, and returns the array of its generations. */
static cJSON *read_generations(flow_attempt *at, const char *name, shoot_key *key, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    cJSON *secrets = kube_list(at, s->seed, KUBE_ALL(KUBE_SECRET, s->ns, flow_format(arena, "name=%s", name)), err);
    cJSON *newest = newest_generation(secrets, name, NULL);
    *key = (shoot_key){.name = name,
        .newest = newest,
        .retired = JSON_ARRAY(arena, NOTHING),
        .phase = rotation_phase_of(newest),
        .populated = rotation_phase_of(newest) != PHASE_PREPARING || kube_annotation(newest, ANNOTATION_POPULATED),
        .automatic = kube_annotation(newest, ANNOTATION_AUTOMATIC)};
    if (key->phase < PHASE_COMPLETING)
        key->previous = newest_generation(secrets, name, newest);
    JSON_EACH (secret, secrets) {
        if (secret != newest && secret != key->previous)
            json_add(arena, key->retired, ELEMENT(secret));
    }
    return secrets;
}

bool shoot_key_read(flow_attempt *at, const char *name, shoot_key *key, flow_error *err)
{
    const cJSON *secrets = read_generations(at, name, key, err);
    if (!secrets)
        return false;
    const char *missing = missing_generation(secrets, name);
    return !missing ||
           flow_fail(err, FLOW_PERMANENT, "the key %s is missing from namespace %s", missing, shoot_of(at)->ns);
}

bool shoot_key_inspect(flow_attempt *at, const char *name, shoot_key *key, flow_error *err)
{
    return read_generations(at, name, key, err) != NULL;
}

static cJSON *key_material(flow_attempt *at, const char *key, long generation, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    if (text_equal(key, KEY_SERVICE_ACCOUNT)) {
        /* A dry run hides its keys and throws them away, and an RSA key would be most of its work. */
        const char *pem = pki_key_new(at, kube_is_dry(shoot_of(at)->seed) ? PKI_ECDSA : PKI_RSA, err);
        return pem ? JSON(arena, STR("id_rsa", pem)) : NULL;
    }
    enum { AES_256_BYTES = 32 };
    unsigned char *bytes = flow_alloc(arena, AES_256_BYTES);
    randombytes_buf(bytes, AES_256_BYTES);
    return JSON(arena, STR("key", flow_format(arena, "key%ld", generation)),
        STR("secret", text_base64(arena, bytes, AES_256_BYTES)));
}

static bool create_generation(flow_attempt *at, const char *key, long generation, bool automatic, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    const shoot *s = shoot_of(at);
    const cJSON *material = key_material(at, key, generation, err);
    if (!material)
        return false;
    const cJSON *secret = KUBE_OBJECT(arena,
        KUBE_REF(KUBE_SECRET, s->ns, flow_format(arena, "%s-%ld", key, generation)), LABELS(STR("name", key)),
        WHEN(generation > 1, ANNOTATIONS(STR(ANNOTATION_PHASE, rotation_phase_name(PHASE_PREPARING)),
                                 WHEN(automatic, STR(ANNOTATION_AUTOMATIC, "true")))),
        BOOL("immutable", true), NODE("data", kube_secret_data(arena, material)));
    return kube_create(at, s->seed, secret, err) != NULL;
}

/* A NULL value removes the annotation. */
static bool annotate(flow_attempt *at, const cJSON *secret, const char *annotation, const char *value, flow_error *err)
{
    flow_arena *arena = flow_arena_of(at);
    cJSON *patch = KUBE_OBJECT(arena, kube_ref_of(secret), NOTHING);
    json_add(arena, JSON_AT(patch, "metadata"),
        OBJ("annotations", value ? STR(annotation, value) : NODE(annotation, json_null(arena))));
    return kube_patch(at, shoot_of(at)->seed, patch, err);
}

bool shoot_key_rotate(flow_attempt *at, const shoot_key *key, bool automatic, flow_error *err)
{
    return create_generation(at, key->name, generation_of(key->newest, key->name) + 1, automatic, err);
}

bool shoot_key_populated(flow_attempt *at, const shoot_key *key, flow_error *err)
{
    /* The old generation names the new one first, so that losing the new one cannot go unnoticed once it is in use. */
    if (!annotate(at, key->previous, ANNOTATION_SUCCESSOR, kube_name(key->newest), err))
        return false;
    return annotate(at, key->newest, ANNOTATION_POPULATED, "true", err);
}

bool shoot_key_enter(flow_attempt *at, const shoot_key *key, rotation_phase phase, flow_error *err)
{
    const shoot *s = shoot_of(at);
    flow_arena *arena = flow_arena_of(at);
    const cJSON *patch = KUBE_OBJECT(arena, kube_ref_of(key->newest),
        ANNOTATIONS(STR(ANNOTATION_PHASE, rotation_phase_name(phase)),
            STR(ANNOTATION_PHASE_SINCE, text_timestamp(arena, kube_cluster_now(s->seed_cluster), 0))));
    return kube_patch(at, s->seed, patch, err);
}

flow_time shoot_key_phase_since(const shoot_key *key)
{
    return text_time(kube_annotation(key->newest, ANNOTATION_PHASE_SINCE));
}

bool shoot_key_set_automatic(flow_attempt *at, const shoot_key *key, bool automatic, flow_error *err)
{
    return annotate(at, key->newest, ANNOTATION_AUTOMATIC, automatic ? "true" : NULL, err);
}

bool shoot_keys_create(flow_attempt *at, const cJSON *secrets, flow_error *err)
{
    for (const char *const *key = key_names; *key; key++) {
        if (!newest_generation(secrets, *key, NULL) && !create_generation(at, *key, 1, false, err))
            return false;
    }
    return true;
}

cJSON *shoot_signing_key(flow_attempt *at, flow_error *err)
{
    shoot_key key = {0};
    return shoot_key_read(at, KEY_SERVICE_ACCOUNT, &key, err) ? key.newest : NULL;
}

cJSON *shoot_key_newest(const cJSON *secrets, const char *name)
{
    return newest_generation(secrets, name, NULL);
}

const char *shoot_key_successor(const cJSON *generation)
{
    return kube_annotation(generation, ANNOTATION_SUCCESSOR);
}

static bool is_encryption_key(const shoot_key *key)
{
    return text_equal(key->name, KEY_ENCRYPTION);
}

/* The operation stays in the manifest, so the key remembers that it has been answered. */
static bool asks_both_phases(const shoot_key *key, unsigned operations)
{
    return is_encryption_key(key) && operations & ROTATE_ENCRYPTION_KEY && !key->automatic;
}

bool rotation_is_preparing(const shoot_key *key, unsigned operations)
{
    if (rotation_is_under_way(key->phase))
        return key->phase == PHASE_PREPARING;
    unsigned start = is_encryption_key(key) ? ROTATE_ENCRYPTION_KEY_START : ROTATE_SERVICE_ACCOUNT_KEY_START;
    return operations & start || asks_both_phases(key, operations);
}

bool rotation_is_completing(const shoot_key *key, unsigned operations)
{
    if (key->phase == PHASE_COMPLETING || asks_both_phases(key, operations))
        return true;
    unsigned complete = is_encryption_key(key) ? ROTATE_ENCRYPTION_KEY_COMPLETE : ROTATE_SERVICE_ACCOUNT_KEY_COMPLETE;
    return rotation_is_under_way(key->phase) && (operations & complete || key->automatic);
}

bool rotation_review_request(flow_attempt *at, flow_error *err)
{
    unsigned operations = requested_operations(shoot_of(at)->spec);
    if (operations & ROTATE_CREDENTIALS && !(operations & (ROTATE_CA_START | ROTATE_CA_COMPLETE)))
        flow_note(at, "rotate-credentials rotates the encryption key and the service-account key, and no CA; the CAs "
                      "need rotate-ca-start and rotate-ca-complete");

    shoot_key key;
    if (!shoot_key_inspect(at, KEY_ENCRYPTION, &key, err))
        return false;
    bool withdrawn = key.automatic && key.phase == PHASE_COMPLETED && !(operations & ROTATE_ENCRYPTION_KEY);
    return !withdrawn || shoot_key_set_automatic(at, &key, false, err);
}

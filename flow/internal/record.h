/* The bytes of a record, as docs/resume.md lays them out. */
#ifndef FLOW_INTERNAL_RECORD_H
#define FLOW_INTERNAL_RECORD_H

#include "flow/store.h"

enum { FLOW_DIGEST_SIZE = 16 };

/* One part of a fingerprint. */
typedef struct {
    const char *name;
    unsigned char digest[FLOW_DIGEST_SIZE];
} flow_print;

typedef struct {
    flow_record summary;
    const flow_print *prints;
    size_t print_count;
} flow_saved;

/* The result is in the arena. Fails, as FLOW_PERMANENT, on damage or a newer format; a torn last entry is dropped. */
bool flow_record_decode(flow_arena *arena, const char *bytes, size_t size, flow_saved *saved, flow_error *err);

/* A finished run is never resumed. */
bool flow_record_is_finished(const flow_record *record);

/* Encodes entries into `out`, which the caller may empty between them. Each checksum is keyed by the one before. */
typedef struct {
    flow_buffer out;
    unsigned char key[16];
} flow_encoder;

/* Starts a record with the fingerprint, and with the summary's graph, `started` and `last_success`. */
void flow_encode_begin(flow_encoder *encoder, const flow_saved *saved);
void flow_encode_done(flow_encoder *encoder, const char *task);
void flow_encode_failure(flow_encoder *encoder, const flow_record_failure *failure);
void flow_encode_end(flow_encoder *encoder, const char *state, flow_time time);

#endif

#include "tasks/pki/crypto.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

static void free_key(void *key)
{
    EVP_PKEY_free(key);
}

static void free_certificate(void *certificate)
{
    X509_free(certificate);
}

static void free_stream(void *stream)
{
    BIO_free(stream);
}

static void *owned(flow_arena *arena, void (*release)(void *), void *object)
{
    if (object)
        flow_defer(arena, release, object);
    return object;
}

static BIO *reader(flow_arena *arena, const char *text)
{
    return text ? owned(arena, free_stream, BIO_new_mem_buf(text, -1)) : NULL;
}

static BIO *writer(flow_arena *arena)
{
    return owned(arena, free_stream, BIO_new(BIO_s_mem()));
}

static const char *written(flow_arena *arena, BIO *stream)
{
    char *bytes = NULL;
    long size = BIO_get_mem_data(stream, &bytes);
    return flow_copy(arena, bytes, (size_t)size);
}

EVP_PKEY *crypto_key_new(flow_arena *arena, pki_algorithm algorithm)
{
    return owned(arena, free_key, algorithm == PKI_RSA ? EVP_RSA_gen(2048) : EVP_EC_gen("P-256"));
}

EVP_PKEY *crypto_key_read(flow_arena *arena, const char *pem)
{
    char no_password[] = ""; /* without one, libcrypto would ask the terminal */
    BIO *stream = reader(arena, pem);
    return stream ? owned(arena, free_key, PEM_read_bio_PrivateKey(stream, NULL, NULL, no_password)) : NULL;
}

const char *crypto_key_print(flow_arena *arena, const EVP_PKEY *key)
{
    BIO *stream = writer(arena);
    bool ok = key && stream && PEM_write_bio_PrivateKey_traditional(stream, key, NULL, NULL, 0, NULL, NULL);
    return ok ? written(arena, stream) : NULL;
}

X509 *crypto_certificate_new(flow_arena *arena)
{
    return owned(arena, free_certificate, X509_new());
}

X509 *crypto_certificate_read(flow_arena *arena, const char *pem)
{
    char no_password[] = "";
    BIO *stream = reader(arena, pem);
    return stream ? owned(arena, free_certificate, PEM_read_bio_X509(stream, NULL, NULL, no_password)) : NULL;
}

const char *crypto_certificate_print(flow_arena *arena, const X509 *certificate)
{
    BIO *stream = writer(arena);
    return certificate && stream && PEM_write_bio_X509(stream, certificate) ? written(arena, stream) : NULL;
}

bool crypto_fail(flow_error *err, const char *action)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return flow_fail(err, FLOW_PERMANENT, "cannot %s%s%s", action, reason ? ": " : "", reason ? reason : "");
}

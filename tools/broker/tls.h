/* Reading and writing a socket that may have TLS. */
#ifndef BROKER_TLS_H
#define BROKER_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>
#include <sys/types.h>

/* Returns NULL, having said why. */
SSL_CTX *tls_load(const char *certificate_path, const char *key_path);

/* For outgoing connections, which trust that file, or the system if it is NULL. Fails likewise. */
SSL_CTX *tls_load_authorities(const char *path);

/* A client that accepts only a certificate for `host`, which is a name or an address. */
SSL *tls_new_client(SSL_CTX *authorities, const char *host);

/* Beside a count of bytes. */
enum {
    IO_ENDED = 0,
    IO_NEEDS_INPUT = -1,
    IO_NEEDS_ROOM = -2,
    IO_FAILED = -3, /* The socket did. */
    IO_REFUSED = -4 /* TLS did: see tls_fault(). */
};

/* `tls` is NULL for plain text. A write that is repeated must start with the same bytes. */
ssize_t io_read(int fd, SSL *tls, void *data, size_t size);
ssize_t io_write(int fd, SSL *tls, const void *data, size_t size);

/* Just after a read that gave bytes: whether the next has news that the socket will not show. */
bool tls_has_more(const SSL *tls);

/* Tells the other end that no more will be written. */
void io_shut_down(int fd, SSL *tls);

const char *tls_fault(const SSL *tls);

#endif

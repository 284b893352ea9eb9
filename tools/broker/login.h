/*
 * Checking who a client is.
 *
 * A password hash is slow on purpose, so a second thread does one at a time. A right password is
 * then remembered by a quick hash with a key of this process, and later logins need not queue.
 */
#ifndef BROKER_LOGIN_H
#define BROKER_LOGIN_H

#include "connection.h"

void logins_open(struct broker *broker);
void logins_close(struct broker *broker);

/* Logs the client in as the guest, if the broker admits one and it has the broker's Unix user. */
bool login_as_guest(struct connection *connection);

/*
 * Checks a password; the guest's is "guest". `done` is called in a later turn, unless the
 * connection closes first, and the protocol's `read` after that. A success sets connection->user.
 * A failure is logged.
 */
void login_begin(struct connection *connection, const char *name, const char *password,
                 size_t password_bytes, void (*done)(void *session, bool has_succeeded));

void login_cancel(struct connection *connection);

/* The same for a client that is not a connection ---------------------------------- */

struct applicant {
    struct broker *broker;
    enum protocol_id protocol;
    struct address peer;
    struct address local;
};

bool login_admits_guest(const struct applicant *applicant);

/* `decided` is called from the loop, with NULL for a refusal, unless the login is abandoned. */
struct login *login_check(const struct applicant *applicant, const char *name, const char *password,
                          size_t password_bytes,
                          void (*decided)(void *context, const struct user *user), void *context);

void login_abandon(struct login *login);

#endif

/* 'ringlane-broker add-user': appends a user to the configuration file. */
#ifndef BROKER_ADD_USER_H
#define BROKER_ADD_USER_H

#include "users.h"

/* Asks for the password. With no patterns for any right, the user has all. Failures are reported.
 */
bool add_user(const char *path, const char *name, struct string_list rights[RIGHTS]);

#endif

/* Assertions for any process of a test: a failure says what was being tried, and exits with 1. */
#ifndef TESTS_CRASH_REQUIRE_H
#define TESTS_CRASH_REQUIRE_H

#include <ringlane/ringlane.h>

#define REQUIRE(condition, ...) ((condition) ? (void)0 : require_fail(__VA_ARGS__))

/* For the result of a library call. */
#define REQUIRE_OK(call) require_result((call), 0, #call)

/* The same, but allows one error, and returns the result. */
#define REQUIRE_OK_OR(error, call) require_result((call), error, #call)

/* Sets what a failure here, or in a later child, says was being tried. */
__attribute__((format(printf, 1, 2))) void require_context(const char *format, ...);

__attribute__((format(printf, 1, 2), noreturn)) void require_fail(const char *format, ...);

int require_result(int rc, int allowed_error, const char *call);

#endif

/* Runs the Criterion suites inside the fixture. */
#include "suite.h"

#include <sys/prctl.h>
#include <sys/statvfs.h>

/* Present under AddressSanitizer. Criterion ignores the check that is made at exit. */
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

static void report(const char *sentence)
{
    directory_remove(fixture.memory_dir.text); /* Later tests may need the room. */
    cr_assert_fail("%s", sentence);
}

void run_test(void (*body)(void))
{
    report_failures_to(report);
    require_system(prctl(PR_SET_PDEATHSIG, SIGKILL));
    fixture_begin();
    body();
    fixture_end();
    if (__lsan_do_recoverable_leak_check != NULL)
        require_eq(__lsan_do_recoverable_leak_check(), 0);
}

void skip_unless_privileged(void)
{
    if (!is_privileged())
        cr_skip_test("needs root, with the right to make namespaces");
}

void skip_unless_room_for(uint64_t bytes)
{
    struct statvfs status;
    require_system(statvfs(fixture.memory_dir.text, &status));
    if (status.f_blocks != 0 && status.f_bavail * status.f_frsize < bytes)
        cr_skip_test("needs %lu MiB free in /dev/shm", bytes / MIB);
}

int main(int argc, char **argv)
{
    struct criterion_test_set *tests = criterion_initialize();
    bool passed = true;
    if (criterion_handle_args(argc, argv, true)) {
        run_begin();
        passed = criterion_run_all_tests(tests);
        run_end();
    }
    criterion_finalize(tests);
    return passed ? 0 : 1;
}

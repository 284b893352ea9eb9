/* Cron expressions. The parser is compiled in, so that any date can be asked about. */
#include "core/cron.h"
#include "ipc/error.h"
#include "support/suite.h"

#define MINUTE_NS (60 * SECOND)

enum {
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY,
    FIELD_COUNT
};

static struct cron parsed(const char *text)
{
    struct cron cron;
    if (cron_parse(text, &cron) != 0)
        fail_at(HERE, "'%s' was refused: %s", text, error_sentence());
    return cron;
}

static int64_t date_ns(const char *text)
{
    struct tm date = {0};
    require(strptime(text, "%Y-%m-%d %H:%M", &date) != NULL);
    return timegm(&date) * SECOND;
}

TEST(cron, known_dates_come_next_in_any_time_zone)
{
    static const char *const cases[][3] = {
        {"* * * * *", "2023-12-31 23:59", "2024-01-01 00:00"},
        {"* * * * *", "1969-12-31 23:58", "1969-12-31 23:59"},
        {"*/25 9-17/4 * * *", "2024-03-10 13:50", "2024-03-10 17:00"},
        {"0 0 31 * *", "2024-01-31 00:00", "2024-03-31 00:00"},
        {"0 0 29 feb *", "2096-02-29 00:00", "2104-02-29 00:00"},
        {"0 0 29 2 */7", "2088-02-29 00:00", "2128-02-29 00:00"},
        {"0 0 30 2 mon", "2024-03-01 00:00", "2025-02-03 00:00"},
        {"30 4 1,15 * 5", "2024-01-01 04:30", "2024-01-05 04:30"},
        {"30 4 1,15 * 5", "2024-01-12 04:30", "2024-01-15 04:30"},
        {"0 0 */2 * mon", "2024-01-01 00:00", "2024-01-15 00:00"},
        {"0 0 * * 7", "2024-01-01 00:00", "2024-01-07 00:00"},
        {"0 0 * * Fri-SUN", "2024-01-06 00:00", "2024-01-07 00:00"},
        {" \t05  08\t* JAN-mar  mon \r\n", "2024-03-25 08:05", "2025-01-06 08:05"},
        {"@hourly\r\n", "2024-01-01 00:00", "2024-01-01 01:00"},
        {" @daily", "2024-01-01 00:00", "2024-01-02 00:00"},
        {"@midnight", "2024-01-01 00:00", "2024-01-02 00:00"},
        {"@weekly", "2024-01-01 00:00", "2024-01-07 00:00"},
        {"@monthly", "2024-01-01 00:00", "2024-02-01 00:00"},
        {"@yearly", "2024-01-01 00:00", "2025-01-01 00:00"},
        {"@ANNUALLY", "2024-01-01 00:00", "2025-01-01 00:00"},
    };
    require_system(setenv("TZ", "EST5EDT", 1));
    tzset();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct cron cron = parsed(cases[i][0]);
        int64_t expected_ns = date_ns(cases[i][2]);
        require_eq(cron_next_ns(&cron, date_ns(cases[i][1])), expected_ns);
        require_eq(cron_next_ns(&cron, expected_ns - 1), expected_ns);
    }
}

static void require_refused(const char *text, const char *words)
{
    struct cron cron;
    if (cron_parse(text, &cron) != -EINVAL || strstr(error_sentence(), words) == NULL)
        fail_at(HERE, "'%s' was not refused with '%s': %s", text, words, error_sentence());
}

TEST(cron, a_refusal_says_what_is_wrong)
{
    require_refused("", "not 0");
    require_refused("* * * *", "not 4");
    require_refused("0 * * * * *", "not 6; leave out seconds");
    require_refused("@reboot", "\"@reboot\" names no time");
    require_refused("@daily 5", "names no time");
    require_refused("60 * * * *", "minute \"60\" is not a number from 0 to 59");
    require_refused("4294967297 * * * *", "minute \"4294967297\"");
    require_refused("-1 * * * *", "minute \"\"");
    require_refused("1, * * * *", "minute \"\"");
    require_refused("1-2-3 * * * *", "minute \"2-3\"");
    require_refused("* 24 * * *", "hour \"24\"");
    require_refused("* * 0 * *", "day \"0\"");
    require_refused("* * ? * *", "day \"?\"");
    require_refused("* * * mon *", "month \"mon\"");
    require_refused("* * * * 8", "weekday \"8\"");
    require_refused("* * * * monday", "a name such as sun");
    require_refused("* 22-2 * * *", "reversed; write it as 22-23,0-2");
    require_refused("*/0 * * * *", "minute step \"0\"");
    require_refused("*/90 * * * *", "from 1 to 60");
    require_refused("5/10 * * * *", "write it as 5-59/10");
    require_refused("0 0 30 Feb *", "never fires");
    require_refused("0 0 31 4,6 */2", "never fires");

    char text[257];
    snprintf(text, sizeof text, "%256s", "* * * * *");
    require_refused(text, "255 bytes");
    parsed(text + 1);
}

TEST(cron, the_search_ends_whatever_the_memory_holds)
{
    struct cron cron = parsed("* * * * *");
    require_eq(cron_next_ns(&cron, INT64_MAX), INT64_MAX);
    require_le(cron_next_ns(&cron, INT64_MIN), INT64_MIN + MINUTE_NS);
    cron.minutes = UINT64_C(0xf) << 60;
    require_eq(cron_next_ns(&cron, 0), INT64_MAX);
    require_eq(cron_next_ns(&(struct cron){0}, 0), INT64_MAX);

    uint64_t random = random_seed();
    for (int round = 0; round < 300; round++) {
        for (size_t i = 0; i < sizeof cron; i++)
            ((uint8_t *)&cron)[i] = random_below(&random, 2) ? 0 : random_below(&random, 256) & 255;
        require_ge(cron_next_ns(&cron, 0), MINUTE_NS);
    }
}

/* A random expression, with the values that were meant as it was written. */
struct sample {
    char text[256];
    bool allows[FIELD_COUNT][60];
    bool starts_with_star[FIELD_COUNT];
};

#define APPEND(sample, ...) sprintf(strchr((sample)->text, '\0'), __VA_ARGS__)

static void append_item(struct sample *sample, int field, bool is_star, uint64_t *random)
{
    /* A range of days starts by 28, so that every sample fires. */
    static const uint64_t lows[] = {0, 0, 1, 1, 0}, highs[] = {59, 23, 31, 12, 7};
    uint64_t first = lows[field], last = highs[field], step = 1;
    if (is_star) {
        APPEND(sample, "*");
    } else {
        first += random_below(random, MIN(last, field == DAY ? 28 : last) - first + 1);
        last = first + (random_below(random, 2) ? 0 : random_below(random, last - first + 1));
        APPEND(sample, "%lu", first);
        if (last != first)
            APPEND(sample, "-%lu", last);
    }
    if (last != first && random_below(random, 2)) {
        step += random_below(random, 7);
        APPEND(sample, "/%lu", step);
    }
    for (uint64_t value = first; value <= last; value += step)
        sample->allows[field][field == WEEKDAY ? value % 7 : value] = true;
}

static struct sample random_sample(uint64_t *random)
{
    struct sample sample = {0};
    for (int field = 0; field < FIELD_COUNT; field++) {
        sample.starts_with_star[field] = random_below(random, 2);
        append_item(&sample, field, sample.starts_with_star[field], random);
        for (uint64_t more = random_below(random, 3); more > 0; more--) {
            APPEND(&sample, ",");
            append_item(&sample, field, false, random);
        }
        APPEND(&sample, " ");
    }
    return sample;
}

static bool sample_matches(const struct sample *sample, time_t at)
{
    struct tm date;
    gmtime_r(&at, &date);
    int days = sample->allows[DAY][date.tm_mday] + sample->allows[WEEKDAY][date.tm_wday];
    return sample->allows[MINUTE][date.tm_min] && sample->allows[HOUR][date.tm_hour] &&
           sample->allows[MONTH][date.tm_mon + 1] &&
           days > (sample->starts_with_star[DAY] || sample->starts_with_star[WEEKDAY]);
}

TEST(cron, random_expressions_agree_with_trying_every_minute)
{
    uint64_t random = random_seed();
    for (int round = 0; round < 300; round++) {
        struct sample sample = random_sample(&random);
        struct cron cron = parsed(sample.text);
        int64_t after_ns = (int64_t)random_below(&random, 4000000000) * SECOND;
        for (int firing = 0; firing < 20; firing++) {
            time_t at = (after_ns / MINUTE_NS + 1) * 60;
            while (!sample_matches(&sample, at))
                at += 60;
            if (cron_next_ns(&cron, after_ns) != at * SECOND)
                fail_at(HERE, "'%s' after %ld should fire at %ld", sample.text, after_ns, at);
            after_ns = at * SECOND;
        }
    }
}

/* Parsing cron expressions, and finding when they next match. */
#include "core/cron.h"

#include "ipc/error.h"

#include <string.h>

#define MAX_TEXT_BYTES 255
#define BLANKS " \t\r\n"
#define NAME_BYTES 3

#define MINUTE_SECONDS 60
#define ALL_MINUTES ((UINT64_C(1) << 60) - 1)

enum {
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY,
    FIELD_COUNT
};

static const struct field {
    const char *title;
    unsigned low, high;
    const char *names; /* NAME_BYTES letters for each value from `low` on. */
} fields[FIELD_COUNT] = {
    [MINUTE] = {"minute", 0, 59, ""},
    [HOUR] = {"hour", 0, 23, ""},
    [DAY] = {"day", 1, 31, ""},
    [MONTH] = {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    [WEEKDAY] = {"weekday", 0, 7, "sunmontuewedthufrisat"},
};

static const struct {
    const char *name, *meaning;
} nicknames[] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool has(uint64_t bits, int value)
{
    return bits >> value & 1;
}

static bool parse_number(const char *text, unsigned low, unsigned high, unsigned *out)
{
    const char *digit = text;
    for (*out = 0; *digit >= '0' && *digit <= '9' && *out <= high; digit++)
        *out = *out * 10 + (unsigned)(*digit - '0');
    return digit != text && *digit == '\0' && *out >= low && *out <= high;
}

static int parse_value(const struct field *field, const char *text, unsigned *out)
{
    *out = field->low;
    for (const char *name = field->names; *name != '\0'; name += NAME_BYTES, ++*out) {
        if (strlen(text) == NAME_BYTES && memcmp(text, name, NAME_BYTES) == 0)
            return 0;
    }
    if (parse_number(text, field->low, field->high, out))
        return 0;
    return fail(EINVAL, "the cron %s \"%s\" is not a number from %u to %u%s%.*s", field->title,
                text, field->low, field->high, *field->names != '\0' ? " or a name such as " : "",
                NAME_BYTES, field->names);
}

/* `text` is "A" or "A-B". */
static int parse_range(const struct field *field, char *text, unsigned *first, unsigned *last)
{
    const char *start = strsep(&text, "-");
    int rc = parse_value(field, start, first);
    if (rc == 0)
        rc = parse_value(field, text != NULL ? text : start, last);
    if (rc < 0 || *first <= *last)
        return rc;

    if (field == &fields[WEEKDAY] && *last == 0) {
        *last = 7; /* As in fri-sun. */
        return 0;
    }
    return fail(EINVAL, "the cron %s range \"%s-%s\" is reversed; write it as %u-%u,%u-%u",
                field->title, start, text, *first, field->high, field->low, *last);
}

/* Adds one item of a list to *bits. */
static int parse_item(const struct field *field, char *text, uint64_t *bits)
{
    char *range = strsep(&text, "/");
    unsigned first = field->low, last = field->high, step = 1;
    unsigned longest_step = field->high - field->low + 1;
    bool is_all = strcmp(range, "*") == 0;
    bool is_single = !is_all && strchr(range, '-') == NULL;

    int rc = is_all ? 0 : parse_range(field, range, &first, &last);
    if (rc < 0)
        return rc;
    if (text != NULL && !parse_number(text, 1, longest_step, &step))
        return fail(EINVAL, "the cron %s step \"%s\" is not a number from 1 to %u", field->title,
                    text, longest_step);
    if (text != NULL && is_single)
        return fail(EINVAL, "the cron %s \"%s/%s\" has a step but no range; write it as %u-%u/%u",
                    field->title, range, text, first, field->high, step);

    for (unsigned value = first; value <= last; value += step)
        *bits |= UINT64_C(1) << value;
    return 0;
}

static bool has_a_date(const struct cron *cron)
{
    static const int longest[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++) {
        if (has(cron->months, month) && __builtin_ctz(cron->days) <= longest[month])
            return true;
    }
    return false;
}

/* Cuts `text` up. */
static int parse_fields(char *text, struct cron *out)
{
    char *words[FIELD_COUNT], *rest, *word;
    int count = 0;
    for (; (word = strtok_r(count == 0 ? text : NULL, BLANKS, &rest)) != NULL; count++) {
        if (count < FIELD_COUNT)
            words[count] = word;
    }
    if (count != FIELD_COUNT)
        return fail(EINVAL, "a cron has 5 fields (minute hour day month weekday), not %d%s", count,
                    count > FIELD_COUNT ? "; leave out seconds, years and commands" : "");

    bool either_day = words[DAY][0] != '*' && words[WEEKDAY][0] != '*';
    uint64_t bits[FIELD_COUNT] = {0};
    for (int i = 0; i < FIELD_COUNT; i++) {
        while (words[i] != NULL) {
            int rc = parse_item(&fields[i], strsep(&words[i], ","), &bits[i]);
            if (rc < 0)
                return rc;
        }
    }

    struct cron cron = {
        .minutes = bits[MINUTE],
        .hours = (uint32_t)bits[HOUR],
        .days = (uint32_t)bits[DAY],
        .months = (uint16_t)bits[MONTH],
        .weekdays = (uint8_t)((bits[WEEKDAY] | bits[WEEKDAY] >> 7) & 0x7f), /* 7 is Sunday too. */
        .either_day = either_day,
    };
    /* Every date falls on every weekday in some year. */
    if (!either_day && !has_a_date(&cron))
        return fail(EINVAL, "the cron never fires: none of its months has any of its days");
    *out = cron;
    return 0;
}

/* Replaces the nickname in `text`, which has room for any expression. */
static int expand_nickname(char *text)
{
    for (size_t i = 0; i < sizeof nicknames / sizeof *nicknames; i++) {
        if (strcmp(text, nicknames[i].name) == 0) {
            memcpy(text, nicknames[i].meaning, strlen(nicknames[i].meaning) + 1);
            return 0;
        }
    }
    return fail(EINVAL,
                "the cron \"%s\" names no time; use @hourly, @daily, @weekly, @monthly, "
                "@yearly or five fields",
                text);
}

int cron_parse(const char *text, struct cron *out)
{
    if (strnlen(text, MAX_TEXT_BYTES + 1) > MAX_TEXT_BYTES)
        return fail(EINVAL, "a cron can be at most %d bytes long", MAX_TEXT_BYTES);

    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]) != NULL)
        length--;

    /* Not tolower(): in a Turkish locale, it would spoil FRI. */
    char lower[MAX_TEXT_BYTES + 1] = "";
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);

    int rc = lower[0] == '@' ? expand_nickname(lower) : 0;
    return rc < 0 ? rc : parse_fields(lower, out);
}

static bool day_matches(const struct cron *cron, const struct tm *date)
{
    bool by_day = has(cron->days, date->tm_mday), by_weekday = has(cron->weekdays, date->tm_wday);
    return cron->either_day ? by_day || by_weekday : by_day && by_weekday;
}

/* The first matching minute of a day, counted from its start, that is not before `from`; or -1. */
static int first_minute_of_day(const struct cron *cron, int from)
{
    for (int hour = from / 60, minute = from % 60; hour < 24; hour++, minute = 0) {
        uint64_t later = (cron->minutes & ALL_MINUTES) >> minute;
        if (has(cron->hours, hour) && later != 0)
            return hour * 60 + minute + __builtin_ctzll(later);
    }
    return -1;
}

int64_t cron_next_ns(const struct cron *cron, int64_t after_ns)
{
    const int64_t minute_ns = MINUTE_SECONDS * SECOND;
    const time_t last = INT64_MAX / SECOND;
    time_t at = (after_ns / minute_ns + (after_ns % minute_ns >= 0)) * MINUTE_SECONDS;

    /* Each turn reaches a later day whatever *cron holds, and `last` is in the year 2262. */
    while (at <= last) {
        struct tm date;
        gmtime_r(&at, &date);
        if (!has(cron->months, date.tm_mon + 1)) {
            struct tm next = {.tm_year = date.tm_year, .tm_mon = date.tm_mon + 1, .tm_mday = 1};
            at = timegm(&next);
            continue;
        }
        int from = date.tm_hour * 60 + date.tm_min;
        int minute = day_matches(cron, &date) ? first_minute_of_day(cron, from) : -1;
        at += ((minute >= 0 ? minute : 24 * 60) - from) * MINUTE_SECONDS;
        if (minute >= 0 && at <= last)
            return at * SECOND;
    }
    return INT64_MAX;
}

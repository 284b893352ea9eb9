/* Escaping and base64. */
#include "text.h"

#include "report.h"

#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* The length of the printable character that `text` starts with, or 0. */
static size_t printable_length(const char *text, size_t size)
{
    if ((unsigned char)*text < 0x80)
        return *text >= ' ' && *text <= '~';

    /* Loaded late, since few runs need it. If it is missing, more gets escaped. */
    static bool locale_loaded;
    if (!locale_loaded) {
        setlocale(LC_CTYPE, "C.UTF-8");
        locale_loaded = true;
    }
    wchar_t character;
    size_t length = mbrtowc(&character, text, size, &(mbstate_t){0});
    return length <= size && iswprint((wint_t)character) ? length : 0;
}

char *text_escape(const char *text)
{
    size_t size = strlen(text);
    char *escaped = must(malloc(4 * size + 1));
    char *out = escaped;
    for (size_t i = 0; i < size;) {
        size_t length = printable_length(text + i, size - i);
        if (length > 0) {
            out = mempcpy(out, text + i, length);
            i += length;
        } else {
            out += snprintf(out, 5, "\\x%02x", (unsigned char)text[i++]);
        }
    }
    *out = '\0';
    return escaped;
}

char *text_base64(const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    char *encoded = must(malloc((size + 2) / 3 * 4 + 1));
    char *out = encoded;
    for (size_t i = 0; i < size; i += 3) {
        size_t left = size - i;
        uint32_t group = (uint32_t)bytes[i] << 16 | (left > 1 ? (uint32_t)bytes[i + 1] << 8 : 0) |
                         (left > 2 ? bytes[i + 2] : 0);
        for (size_t digit = 0; digit < 4; digit++)
            *out++ = (char)(digit <= left ? digits[group >> (18 - 6 * digit) & 63] : '=');
    }
    *out = '\0';
    return encoded;
}

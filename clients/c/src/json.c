#include "json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the stack. A type of the deepest nesting takes under half of it. */
#define MAX_DEPTH 200
/* More digits than tell any two doubles apart. */
#define MAX_DIGITS 40

static const char malformed[] = "its JSON is malformed";

static int peek(const wmi_reader *from) { return from->left > 0 ? *from->at : -1; }

static bool accept(wmi_reader *from, const char *word) {
    size_t size = strlen(word);
    if (from->left < size || memcmp(from->at, word, size) != 0) return false;
    wmi_take(from, size);
    return true;
}

static void expect(wmi_reader *from, const char *word) {
    if (!accept(from, word)) wmi_fail(from, malformed);
}

static void skip_space(wmi_reader *from) {
    for (int c; (c = peek(from)) == ' ' || c == '\n' || c == '\r' || c == '\t';) wmi_take(from, 1);
}

static bool at_digit(const wmi_reader *from) { return peek(from) >= '0' && peek(from) <= '9'; }

/* Gives strtod digits and an exponent but no decimal point, which depends on the game's locale. */
static double read_number(wmi_reader *from) {
    char text[MAX_DIGITS + 24] = "0";
    size_t size = 1;
    long exponent = 0;
    bool negative = accept(from, "-");
    for (int fraction = 0; fraction == 0 || (fraction == 1 && accept(from, ".")); fraction++) {
        if (!at_digit(from)) wmi_fail(from, malformed);
        while (at_digit(from)) {
            char digit = (char)wmi_read_u8(from);
            exponent -= fraction;
            if (size == MAX_DIGITS) exponent++;
            else if (size > 1 || digit != '0') text[size++] = digit;
        }
    }
    if (accept(from, "e") || accept(from, "E")) {
        long sign = accept(from, "+") || !accept(from, "-") ? 1 : -1, written = 0;
        if (!at_digit(from)) wmi_fail(from, malformed);
        while (at_digit(from)) {
            int digit = wmi_read_u8(from) - '0';
            if (written < 100000) written = written * 10 + digit;
        }
        exponent += sign * written;
    }
    snprintf(text + size, sizeof text - size, "e%ld", exponent);
    double number = strtod(text, NULL);
    if (number == HUGE_VAL) wmi_fail(from, "a number is too large");
    return negative ? -number : number;
}

static uint32_t read_code_unit(wmi_reader *from) {
    char digits[5] = "";
    for (size_t i = 0; i < 4; i++) digits[i] = (char)wmi_read_u8(from);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) wmi_fail(from, malformed);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads what follows \u, and returns how many bytes it has written. */
static size_t read_code_point(wmi_reader *from, char *to) {
    uint32_t code = read_code_unit(from);
    wmi_reader rest = *from;
    if (code >> 10 == 0xd800 >> 10 && accept(&rest, "\\u")) {
        uint32_t low = read_code_unit(&rest);
        if (low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            *from = rest;
        }
    }
    if (code >= 0xd800 && code < 0xe000) code = 0xfffd;
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    for (size_t i = more; i > 0; i--, code >>= 6) to[i] = (char)(0x80 | (code & 0x3f));
    to[0] = (char)(lead[more] | code);
    return more + 1;
}

static const char *read_string(wmi_arena *arena, wmi_reader *from, size_t *size) {
    static const char escapes[] = "\"\\/bfnrt", escaped[] = "\"\\/\b\f\n\r\t";
    expect(from, "\"");
    size_t length = 0;
    while (length < from->left && from->at[length] != '"') length += from->at[length] == '\\' ? 2 : 1;
    wmi_reader body = wmi_take(from, length);
    expect(from, "\"");
    /* No escape is shorter than what it stands for. */
    char *text = from->error ? NULL : wmi_arena_alloc(arena, length + 1, 1);
    *size = 0;
    if (!text) {
        wmi_fail(from, malformed);
        return "";
    }
    while (body.left > 0) {
        if (accept(&body, "\\u")) {
            char bytes[4];
            size_t count = read_code_point(&body, bytes);
            if (body.error) break;
            memcpy(text + *size, bytes, count);
            *size += count;
        } else if (accept(&body, "\\")) {
            const char *found = memchr(escapes, wmi_read_u8(&body), sizeof escapes - 1);
            if (found) text[(*size)++] = escaped[found - escapes];
            else wmi_fail(&body, malformed);
        } else {
            text[(*size)++] = (char)wmi_read_u8(&body);
        }
    }
    wmi_fail(from, body.error);
    return text;
}

static wm_json *read_json(wmi_arena *arena, wmi_reader *from, int depth);

static void read_members(wmi_arena *arena, wmi_reader *from, wm_json *json, int depth) {
    const char *end = json->tag == WM_JSON_OBJECT ? "}" : "]";
    const wm_json **link = &json->first;
    skip_space(from);
    if (accept(from, end)) return;
    do {
        const char *key = "";
        if (json->tag == WM_JSON_OBJECT) {
            size_t size;
            skip_space(from);
            key = read_string(arena, from, &size);
            skip_space(from);
            expect(from, ":");
        }
        wm_json *member = read_json(arena, from, depth + 1);
        if (!member) return;
        member->key = key;
        *link = member;
        link = &member->next;
        json->count++;
    } while (accept(from, ","));
    expect(from, end);
}

static wm_json *read_json(wmi_arena *arena, wmi_reader *from, int depth) {
    wm_json *json = depth < MAX_DEPTH ? wmi_arena_alloc(arena, 1, sizeof *json) : NULL;
    if (!json) {
        wmi_fail(from, "its JSON is nested too deeply");
        return NULL;
    }
    json->key = json->text = "";
    skip_space(from);
    if (peek(from) == '{' || peek(from) == '[') {
        json->tag = wmi_read_u8(from) == '{' ? WM_JSON_OBJECT : WM_JSON_ARRAY;
        read_members(arena, from, json, depth);
    } else if (peek(from) == '"') {
        json->tag = WM_JSON_STRING;
        json->text = read_string(arena, from, &json->count);
    } else if (accept(from, "true")) {
        json->tag = WM_JSON_BOOL;
        json->number = 1;
    } else if (accept(from, "false")) {
        json->tag = WM_JSON_BOOL;
    } else if (!accept(from, "null")) {
        json->tag = WM_JSON_NUMBER;
        json->number = read_number(from);
    }
    skip_space(from);
    return from->error ? NULL : json;
}

const wm_json *wmi_json_parse(wmi_arena *arena, wmi_reader *from) {
    const wm_json *json = read_json(arena, from, 0);
    if (from->left > 0) wmi_fail(from, malformed);
    return from->error ? NULL : json;
}

void wmi_json_write_string(wmi_buffer *to, const char *text) {
    wmi_append(to, "\"", 1);
    for (; *text; text++) {
        unsigned c = (unsigned char)*text;
        char escape[7];
        if (c >= ' ' && c != '"' && c != '\\') wmi_append(to, text, 1);
        else wmi_append(to, escape, (size_t)snprintf(escape, sizeof escape, "\\u%04x", c));
    }
    wmi_append(to, "\"", 1);
}

const wm_json *wm_json_get(const wm_json *object, const char *key) {
    if (!object || object->tag != WM_JSON_OBJECT) return NULL;
    const wm_json *member = object->first;
    while (member && strcmp(member->key, key) != 0) member = member->next;
    return member;
}

double wm_json_number(const wm_json *json) { return json ? json->number : 0; }

const char *wm_json_text(const wm_json *json) { return json ? json->text : ""; }

double wmi_number_at(const wm_json *object, const char *key) { return wm_json_number(wm_json_get(object, key)); }

const char *wmi_text_at(const wm_json *object, const char *key) { return wm_json_text(wm_json_get(object, key)); }

const wm_json *wmi_first_at(const wm_json *object, const char *key) {
    const wm_json *member = wm_json_get(object, key);
    return member ? member->first : NULL;
}

double wmi_count_at(const wm_json *object, const char *key, double most) {
    return fmin(fmax(wmi_number_at(object, key), 0), most);
}

size_t wmi_json_length(const wm_json *first) {
    size_t length = 0;
    for (; first; first = first->next) length++;
    return length;
}

#ifndef WORLDMESH_JSON_H
#define WORLDMESH_JSON_H

#include "wire.h"

/* Reads all that is left as one document, which lasts as long as the arena. Returns NULL if the reader has failed. */
const wm_json *wmi_json_parse(wmi_arena *arena, wmi_reader *from);
void wmi_json_write_string(wmi_buffer *to, const char *text);

/* These return 0, "" or NULL for a member that is not there. */
double wmi_number_at(const wm_json *object, const char *key);
const char *wmi_text_at(const wm_json *object, const char *key);
const wm_json *wmi_first_at(const wm_json *object, const char *key);
/* A number, kept between 0 and most so that it can be converted. */
double wmi_count_at(const wm_json *object, const char *key, double most);

size_t wmi_json_length(const wm_json *first);

#endif

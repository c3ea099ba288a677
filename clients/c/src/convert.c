/* Carries a value over from one build of a game to another, by the names of its fields. */
#include "inputs.h"

bool wmi_means_the_same(const wm_type *old, const wm_type *now) {
    if (!now || old->tag != now->tag) return false;
    if (old->tag == WM_FLOAT && (old->step != now->step || now->size < old->size)) return false;
    if (old->of && !wmi_means_the_same(old->of, now->of)) return false;
    if (old->key && !wmi_means_the_same(old->key, now->key)) return false;
    for (size_t i = 0; i < old->field_count; i++) {
        if (!wmi_means_the_same(&old->fields[i], wm_type_field(now, old->fields[i].name))) return false;
    }
    return true;
}

void wmi_convert(wmi_memory *memory, const wm_value *old, wm_value *now) {
    const wm_type *type = now->type;
    if (!wmi_has_items(type)) {
        wmi_clear(memory, now);
        *now = wmi_copy(memory, old);
        now->type = type;
        return;
    }
    for (size_t i = 0; i < old->count; i++) {
        const wm_value *item = &old->as.items[i];
        size_t index = type->tag == WM_STRUCT ? (size_t)(wm_type_field(type, item->type->name) - type->fields) : i;
        wm_value *place = wmi_edit(memory, now, index);
        if (place) wmi_convert(memory, item, place);
    }
}
